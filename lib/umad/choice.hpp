// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Which port a call means when it leaves out the adapter, the number or both.
#pragma once

#include <optional>
#include <string>

namespace umad {

struct Choice {
    std::string adapter;
    int number;
};

enum class Need { any_port, smi_port };

// What UDLINK_DEVICE makes of a call that names no adapter, if it is set. The call's number wins.
[[nodiscard]] std::optional<Choice> preferred_by_user(int number);

// A null adapter and UMAD_ANY_PORT leave the choice open. A port named in full is not checked.
[[nodiscard]] std::optional<Choice> choose_port(const char *adapter, int number,
                                                Need need = Need::any_port);

[[nodiscard]] std::optional<std::string> choose_adapter(const char *adapter);

} // namespace umad
