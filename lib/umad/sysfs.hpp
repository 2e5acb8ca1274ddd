// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// Adapters and ports as ib_core shows them. This needs neither udlink nor ib_umad.
#pragma once

#include "common.hpp"

#include <optional>
#include <string>
#include <vector>

namespace umad {

// The adapters that carry MADs, in directory order, by which libibumad picks its default.
[[nodiscard]] std::vector<std::string> adapter_names();
// Only those whose names fit in UMAD_CA_NAME_LEN.
[[nodiscard]] std::vector<std::string> sorted_adapter_names();

// Both return 0 or a negative errno. The caller releases what a success filled in.
[[nodiscard]] int read_adapter(const std::string &name, umad_ca_t &ca);
[[nodiscard]] int read_port(const std::string &adapter, int number, umad_port_t &port);

// What it takes to choose among ports, without the cost of their P_Key tables.
struct PortSummary {
    int number;
    __be64 guid;
    bool infiniband;
    bool active;
    bool down;
    bool link_up;
    bool disabled;
    bool has_smi;
};

// In order of number; empty if there is no such adapter.
[[nodiscard]] std::vector<PortSummary> summarise_ports(const std::string &adapter);

// The N of ib_umad's umadN and issmN.
[[nodiscard]] std::optional<unsigned> umad_index(const std::string &adapter, int number);

} // namespace umad
