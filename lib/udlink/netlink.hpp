// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What RDMA netlink knows of the ports in this network namespace.
#pragma once

#include <string>
#include <vector>

#include <sys/types.h>

#include <udlink.h>

namespace udlink::detail {

struct Node {
    std::string path;
    dev_t number = 0;
};

struct Port {
    udlink_port_info info{};
    Node data;
    Node mad;
};

// Appends them, with the part of their info that netlink has.
[[nodiscard]] int read_netlink_ports(std::vector<Port> &ports);

} // namespace udlink::detail
