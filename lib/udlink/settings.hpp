// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A caller's options, merged with the UDLINK_* variables and the defaults.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include <udlink.h>

namespace udlink::detail {

struct Settings {
    udlink_options options;              // only gid_index may still be UDLINK_DEFAULT
    std::vector<std::string_view> rails; // at least one; an empty name is the default port
    std::optional<uint32_t> rc_qps;      // as in udlink_msg_config
};

[[nodiscard]] int read_settings(udlink_service service, const udlink_options *given,
                                Settings &settings);

[[nodiscard]] std::string_view device_or_default(const char *device) noexcept;

} // namespace udlink::detail
