// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Builds queries and decodes replies. No I/O, and any 256 bytes are safe to decode.
#pragma once

#include "fabric.hpp"

namespace udlink::tool::sweep {

using Mad = std::array<uint8_t, IB_MAD_SIZE>;

inline constexpr uint16_t permissive_lid = 0xffff;
inline constexpr size_t max_hops = IB_SUBNET_PATH_HOPS_MAX - 1;

enum class Attribute : uint8_t {
    node_info,
    node_description,
    switch_info,
    port_info,
    mellanox_port_info,
    class_port_info,
    port_counters,
    port_counters_extended,
};

[[nodiscard]] std::string_view name_of(Attribute attribute);

// A Get: an SMP along a route, or a performance query to a LID.
struct Query {
    Attribute attribute = Attribute::node_info;
    uint8_t port = 0;
    uint16_t lid = 0;
    uint64_t m_key = 0;
    Route route{};

    [[nodiscard]] bool is_smp() const;
    [[nodiscard]] Mad encode() const;
};

// A reply's status: 0, or IB_MAD_STS_*. Nothing if it does not answer this query.
[[nodiscard]] std::optional<uint16_t> decode_status(const Query &query, const Mad &reply);

// A node, and the port by which a query entered it.
struct Arrival {
    NodeInfo node;
    uint8_t port = 0;
    Guid port_guid = 0;
};

// Nothing if the reply contradicts itself.
[[nodiscard]] std::optional<Arrival> decode_node_info(const Mad &reply);
[[nodiscard]] std::string decode_description(const Mad &reply);
[[nodiscard]] bool decode_has_enhanced_port0(const Mad &reply);
[[nodiscard]] PortInfo decode_port_info(const Mad &reply);
// Adds FDR10, which PortInfo shows as QDR.
void decode_mellanox_port_info(const Mad &reply, PortInfo &info);

// Which counters to take from PortCounters, and which from PortCountersExtended.
struct CounterPlan {
    CounterSet narrow;
    CounterSet wide;
};

[[nodiscard]] CounterPlan decode_class_port_info(const Mad &reply);
// What every performance agent has.
[[nodiscard]] CounterPlan mandatory_counters();
// A narrow reading never replaces a wide one.
void decode_counters(const Mad &reply, const CounterPlan &plan, bool wide, Counters &counters);

} // namespace udlink::tool::sweep
