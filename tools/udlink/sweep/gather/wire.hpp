// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Builds queries and decodes replies. No I/O, and any 256 bytes are safe to decode.
#pragma once

#include "sweep/survey.hpp"

#include <span>

namespace udlink::tool::sweep {

using Mad = std::array<uint8_t, IB_MAD_SIZE>;

// The ports to leave by, hop after hop.
using Route = std::vector<uint8_t>;

inline constexpr size_t lids_per_block = IB_SMP_DATA_SIZE;
inline constexpr uint16_t permissive_lid = 0xffff;
inline constexpr uint8_t all_ports = 0xff;
inline constexpr size_t max_hops = IB_SUBNET_PATH_HOPS_MAX - 1;

enum class Attribute : uint8_t {
    node_info,
    node_description,
    switch_info,
    port_info,
    mellanox_port_info,
    forwarding_table,
    adaptive_routing_info,
    sl_to_vl,
    sm_info,
    path_record,
    class_port_info,
    port_counters,
    port_counters_extended,
};

[[nodiscard]] std::string_view name_of(Attribute attribute);

// Where a query by LID goes.
struct Destination {
    Lid lid = 0;
    uint8_t sl = 0;
    uint32_t qpn = 1;
    uint16_t pkey = 0; // 0: the endpoint's own
};

// A Get: an SMP along a route, or a query to a LID.
struct Query {
    Attribute attribute = Attribute::node_info;
    uint16_t index = 0; // a port, a block of a table, or a turn as in * 256 + out
    uint64_t m_key = 0;
    Route route{};
    Destination to{};
    LidPair path{};     // of a PathRecord
    unsigned tries = 0; // 0: as the limits say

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

struct SwitchInfo {
    bool has_enhanced_port0 = false;
    size_t table_size = 0; // 0 if it has no linear forwarding table
};

[[nodiscard]] SwitchInfo decode_switch_info(const Mad &reply);
// A block of a forwarding table.
[[nodiscard]] std::span<const uint8_t> decode_exits(const Mad &reply);
[[nodiscard]] bool decode_is_adaptive(const Mad &reply);
[[nodiscard]] SlToVl decode_sl_to_vl(const Mad &reply);
[[nodiscard]] ManagerState decode_manager_state(const Mad &reply);
[[nodiscard]] uint8_t decode_path_sl(const Mad &reply);

// What the PortInfo of an adapter, or of a switch's port 0, says of all its ports.
struct EndPortInfo {
    Lid manager_lid = 0;
    uint8_t manager_sl = 0;
    bool runs_manager = false;
    uint16_t claimed_speeds = UINT16_MAX; // the fields of the others are reserved bits
};

[[nodiscard]] EndPortInfo decode_end_port_info(const Mad &reply);
[[nodiscard]] PortInfo decode_port_info(const Mad &reply);
// Adds FDR10, which PortInfo shows as QDR.
void decode_mellanox_port_info(const Mad &reply, PortInfo &info);

// Which counters to take from PortCounters, and which from PortCountersExtended. None is in
// both, so a counter never drops to 32 bits because a query failed.
struct CounterPlan {
    CounterSet narrow;
    CounterSet wide;
    bool has_sums = false; // it answers for all_ports
};

[[nodiscard]] CounterPlan decode_class_port_info(const Mad &reply);
// For an agent that does not say what it has. Traffic comes from wide counters or not at all.
[[nodiscard]] CounterPlan presumed_counters();
// Nothing if it names no LID, or a Q_Key that management datagrams do not carry.
[[nodiscard]] std::optional<Destination> decode_redirection(const Mad &reply);
void decode_counters(const Mad &reply, const CounterPlan &plan, bool wide, Counters &counters);

} // namespace udlink::tool::sweep
