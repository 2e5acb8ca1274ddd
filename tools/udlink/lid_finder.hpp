// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The LIDs of an InfiniBand subnet's nodes, by name or GUID.
#pragma once

#include "command.hpp"
#include "names.hpp"

namespace udlink::tool {

class LidFinder {
public:
    // Asks the subnet administrator, or with query rights alone walks the subnet.
    LidFinder(const PortInfo &port, double timeout);

    // Throws an Error with ENXIO if the name fits no node, or several.
    [[nodiscard]] uint16_t lid_of(const std::string &name) const;

private:
    void add(Directory::Entry node, uint64_t port_guid, uint16_t lid);
    void ask_administrator(const PortInfo &port, double timeout);
    void walk(const PortInfo &port, double timeout);

    std::map<uint64_t, std::string> name_map_;
    Directory directory_;
    std::map<uint64_t, uint16_t> lid_of_node_;
    std::map<uint64_t, uint16_t> lid_of_port_;
};

// Throws a plainer error if this one, from a question to the administrator, means that there is
// none.
void explain_absent_manager(const PortInfo &port, const Error &error);

} // namespace udlink::tool
