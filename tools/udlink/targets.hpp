// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// From what the user typed to where pings go.
#pragma once

#include <optional>

#include "command.hpp"

namespace udlink::tool {

struct Target {
    std::string name;
    Address address{}; // with a QP number once its server is known
    std::optional<MessageAddress> messages;
    bool is_group = false; // it has an address once it is joined
    std::string error;     // why it has no address
};

// A name that nobody has is an error of that target alone. Anything else throws.
[[nodiscard]] std::vector<Target>
resolve_targets(const std::string &device, const std::vector<std::string> &names, double timeout);

} // namespace udlink::tool
