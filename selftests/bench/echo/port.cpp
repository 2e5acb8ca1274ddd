// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Ports are read from sysfs, so that neither library's own discovery is needed by the other.
#include "echo.hpp"

#include <fstream>
#include <stdexcept>

#include <arpa/inet.h>

namespace bench {

Address port_address(const std::string &device)
{
    const std::string port = "/sys/class/infiniband/" + device + "/ports/1/";
    Address address;

    std::ifstream(port + "lid") >> std::hex >> address.lid;
    if (address.lid != 0)
        return address;

    std::string text;
    for (; std::ifstream(port + "gids/" + std::to_string(address.gid_index)) >> text &&
           address.gid_index < UINT8_MAX;
         address.gid_index++) {
        constexpr std::uint8_t global_mask = 0xe0, global_prefix = 0x20;
        if (inet_pton(AF_INET6, text.c_str(), address.gid.data()) == 1 &&
            (address.gid[0] & global_mask) == global_prefix)
            return address;
    }
    throw std::runtime_error(device + " has neither a LID nor a global IPv6 GID");
}

} // namespace bench
