// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The module chooses an endpoint's address, so no program can know it beforehand. One that listens
// at a node and service tells its address to whoever connects to that TCP port.
#pragma once

#include <optional>
#include <thread>

#include "provider.hpp"

namespace udlink::fabric {

// An Address that only names a node and a service. Either may be null.
[[nodiscard]] std::optional<Address> service_address(const char *node, const char *service,
                                                     bool is_source);
// With no service, the node may be the text of an endpoint's address.
[[nodiscard]] std::optional<Address> destination_of(const char *node, const char *service);
[[nodiscard]] bool names_service(const Address &address);
// Whether a source address asks that the endpoint listen.
[[nodiscard]] bool has_port(const Address &address);
[[nodiscard]] std::string service_text(const Address &address);

// Asks for the address of the endpoint that listens there, for a few seconds. Logs a failure.
[[nodiscard]] std::optional<Address> look_up_service(const Address &address);

class Listener {
public:
    // Throws if the port is taken.
    Listener(const Address &at, const Address &own);
    Listener(const Listener &) = delete;
    ~Listener();

private:
    int socket_;
    std::thread thread_;
};

} // namespace udlink::fabric
