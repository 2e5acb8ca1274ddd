// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The provider's identity and settings, and its way to a native endpoint.
#pragma once

#include <cerrno>
#include <memory>
#include <string>
#include <vector>

#include <rdma/providers/fi_log.h>
#include <udlink.h>

namespace udlink::fabric {

extern fi_provider provider;

// A function has the same name.
using Address = struct udlink_msg_address;

struct CloseNative {
    void operator()(udlink_endpoint *endpoint) const { udlink_close(endpoint); }
};
using Native = std::unique_ptr<udlink_endpoint, CloseNative>;

// Whether the program, its user or `udlink run` has asked for this provider. Others are offered
// nothing, so that installing udlink changes no job's transport. `name` is that of the hints.
[[nodiscard]] bool is_invited(const char *name);

// The active ports that this process may use and the UDLINK_* variables allow, best first.
// Logs why there is none.
[[nodiscard]] std::vector<udlink_port_info> usable_ports();

// A domain is a port, and has its name: "DEVICE:PORT".
[[nodiscard]] std::string domain_name(const udlink_port_info &port);

[[nodiscard]] udlink_options default_options();

// Opens a message endpoint with the provider's settings, or logs why not and throws.
[[nodiscard]] Native open_native(const std::string &domain, udlink_options options);

} // namespace udlink::fabric
