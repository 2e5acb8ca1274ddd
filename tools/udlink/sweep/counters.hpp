// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The port counters that a sweep reads. libibmad knows their names, places and widths.
#pragma once

#include <infiniband/mad.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <string_view>

namespace udlink::tool::sweep {

enum class Measures : uint8_t { errors, congestion, words, packets };

struct CounterKind {
    MAD_FIELDS narrow; // in PortCounters, or IB_NO_FIELD
    MAD_FIELDS wide;   // in PortCountersExtended
    Measures measures;
    std::string_view metric;

    [[nodiscard]] std::string_view name() const { return mad_field_name(wide); }
    [[nodiscard]] bool is_traffic() const
    {
        return measures == Measures::words || measures == Measures::packets;
    }
};

inline constexpr auto counter_kinds = std::to_array<CounterKind>({
    {IB_PC_ERR_SYM_F, IB_PC_EXT_ERR_SYM_F, Measures::errors, "symbol_errors"},
    {IB_PC_LINK_RECOVERS_F, IB_PC_EXT_LINK_RECOVERS_F, Measures::errors, "link_error_recoveries"},
    {IB_PC_LINK_DOWNED_F, IB_PC_EXT_LINK_DOWNED_F, Measures::errors, "link_downed"},
    {IB_PC_ERR_RCV_F, IB_PC_EXT_ERR_RCV_F, Measures::errors, "receive_errors"},
    {IB_PC_ERR_PHYSRCV_F, IB_PC_EXT_ERR_PHYSRCV_F, Measures::errors,
     "receive_remote_physical_errors"},
    {IB_PC_ERR_SWITCH_REL_F, IB_PC_EXT_ERR_SWITCH_REL_F, Measures::errors,
     "receive_switch_relay_errors"},
    {IB_PC_XMT_DISCARDS_F, IB_PC_EXT_XMT_DISCARDS_F, Measures::errors, "transmit_discards"},
    {IB_PC_ERR_XMTCONSTR_F, IB_PC_EXT_ERR_XMTCONSTR_F, Measures::errors,
     "transmit_constraint_errors"},
    {IB_PC_ERR_RCVCONSTR_F, IB_PC_EXT_ERR_RCVCONSTR_F, Measures::errors,
     "receive_constraint_errors"},
    {IB_PC_ERR_LOCALINTEG_F, IB_PC_EXT_ERR_LOCALINTEG_F, Measures::errors,
     "local_link_integrity_errors"},
    {IB_PC_ERR_EXCESS_OVR_F, IB_PC_EXT_ERR_EXCESS_OVR_F, Measures::errors,
     "excessive_buffer_overrun_errors"},
    {IB_PC_VL15_DROPPED_F, IB_PC_EXT_VL15_DROPPED_F, Measures::errors, "vl15_dropped"},
    {IB_PC_QP1_DROP_F, IB_PC_EXT_QP1_DROP_F, Measures::congestion, "qp1_dropped"},
    {IB_PC_XMT_WAIT_F, IB_PC_EXT_XMT_WAIT_F, Measures::congestion, "transmit_wait_ticks"},
    {IB_PC_XMT_BYTES_F, IB_PC_EXT_XMT_BYTES_F, Measures::words, "transmit_bytes"},
    {IB_PC_RCV_BYTES_F, IB_PC_EXT_RCV_BYTES_F, Measures::words, "receive_bytes"},
    {IB_PC_XMT_PKTS_F, IB_PC_EXT_XMT_PKTS_F, Measures::packets, "transmit_packets"},
    {IB_PC_RCV_PKTS_F, IB_PC_EXT_RCV_PKTS_F, Measures::packets, "receive_packets"},
    {IB_NO_FIELD, IB_PC_EXT_XMT_UPKTS_F, Measures::packets, "transmit_unicast_packets"},
    {IB_NO_FIELD, IB_PC_EXT_RCV_UPKTS_F, Measures::packets, "receive_unicast_packets"},
    {IB_NO_FIELD, IB_PC_EXT_XMT_MPKTS_F, Measures::packets, "transmit_multicast_packets"},
    {IB_NO_FIELD, IB_PC_EXT_RCV_MPKTS_F, Measures::packets, "receive_multicast_packets"},
});
inline constexpr size_t counter_count = counter_kinds.size();

// A bit for each of counter_kinds.
using CounterSet = std::bitset<counter_count>;

[[nodiscard]] CounterSet counters_where(const auto &holds)
{
    CounterSet set;

    for (size_t i = 0; i < counter_count; ++i)
        set[i] = holds(i);
    return set;
}

inline const CounterSet error_counters =
    counters_where([](size_t i) { return counter_kinds[i].measures == Measures::errors; });

// The place in counter_kinds.
[[nodiscard]] constexpr size_t counter_index(MAD_FIELDS wide)
{
    size_t i = 0;

    while (counter_kinds.at(i).wide != wide)
        ++i;
    return i;
}

struct Counters {
    std::array<uint64_t, counter_count> values{};
    CounterSet present;
    CounterSet saturated; // stuck at the field's highest value until someone clears it

    [[nodiscard]] CounterSet above_zero() const
    {
        return counters_where([this](size_t i) { return values[i] != 0; });
    }
};

} // namespace udlink::tool::sweep
