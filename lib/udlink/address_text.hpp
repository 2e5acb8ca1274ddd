// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Addresses as text: a place, then any of ",NAME=VALUE".
#pragma once

#include <string>
#include <string_view>

#include <udlink.h>

namespace udlink::detail {

// Changes only the fields that the text names. A place that is no LID, GID or IP address is
// left in host. It asks nobody.
[[nodiscard]] int parse_target(std::string_view text, udlink_addr &addr, std::string &host);

[[nodiscard]] bool is_ipv4(const udlink_addr &addr) noexcept;
void set_ipv4(udlink_addr &addr, const void *four_bytes) noexcept;

} // namespace udlink::detail
