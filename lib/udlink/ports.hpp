// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Choosing a port, and opening its device nodes.
#pragma once

#include <string_view>

#include "netlink.hpp"
#include "system.hpp"

namespace udlink::detail {

[[nodiscard]] int check_module_version();

// Finds "DEVICE[:PORT]", or any port if that is empty. One on which the caller has some of
// the rights (UDLINK_MAY_*) is preferred.
[[nodiscard]] int choose_port(std::string_view device, uint32_t rights, Port &port);

// The mode is O_RDWR or O_RDONLY.
[[nodiscard]] int open_node(const Port &port, const Node &node, int mode, Descriptor &descriptor);

} // namespace udlink::detail
