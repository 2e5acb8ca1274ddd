// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "wire.hpp"

#include "text.hpp"

#include <algorithm>

namespace udlink::tool::sweep {
namespace {

struct AttributeKind {
    std::string_view name;
    uint8_t mgmt_class;
    uint16_t id;
};

constexpr uint16_t mellanox_adaptive_routing_info = 0xff20;

constexpr auto attribute_kinds = std::to_array<AttributeKind>({
    {"NodeInfo", IB_SMI_DIRECT_CLASS, IB_ATTR_NODE_INFO},
    {"NodeDescription", IB_SMI_DIRECT_CLASS, IB_ATTR_NODE_DESC},
    {"SwitchInfo", IB_SMI_DIRECT_CLASS, IB_ATTR_SWITCH_INFO},
    {"PortInfo", IB_SMI_DIRECT_CLASS, IB_ATTR_PORT_INFO},
    {"MlnxExtPortInfo", IB_SMI_DIRECT_CLASS, IB_ATTR_MLNX_EXT_PORT_INFO},
    {"LinearForwardingTable", IB_SMI_DIRECT_CLASS, IB_ATTR_LINEARFORWTBL},
    {"AdaptiveRoutingInfo", IB_SMI_DIRECT_CLASS, mellanox_adaptive_routing_info},
    {"SLtoVLMappingTable", IB_SMI_DIRECT_CLASS, IB_ATTR_SLVL_TABLE},
    {"SMInfo", IB_SMI_DIRECT_CLASS, IB_ATTR_SMINFO},
    {"PathRecord", IB_SA_CLASS, IB_SA_ATTR_PATHRECORD},
    {"ClassPortInfo", IB_PERFORMANCE_CLASS, CLASS_PORT_INFO},
    {"PortCounters", IB_PERFORMANCE_CLASS, IB_GSI_PORT_COUNTERS},
    {"PortCountersExtended", IB_PERFORMANCE_CLASS, IB_GSI_PORT_COUNTERS_EXT},
});

constexpr int data_offset = IB_SMP_DATA_OFFS;
static_assert(IB_PC_DATA_OFFS == data_offset);

// Capability bits, which libibmad's headers do not name.
constexpr uint32_t port_runs_manager = 1U << 1;
constexpr uint32_t port_has_extended_speeds = 1U << 14;
constexpr uint32_t port_has_mask2 = 1U << 15;
constexpr uint32_t port2_has_extended_speeds2 = 1U << 11;
constexpr uint32_t pma_has_sums = 1U << 8;
constexpr uint32_t pma_has_wide_traffic = 1U << 9;
constexpr uint32_t pma_has_wide_totals_only = 1U << 10;
constexpr uint32_t pma_has_transmit_wait = 1U << 12;
constexpr uint32_t pma_has_qp1_dropped = 1U << 15;
constexpr uint32_t pma2_has_wide_errors = 1U << 1;
constexpr uint32_t mellanox_fdr10 = 1U << 0;

// Fields that libibmad lacks or misplaces, by their offset in the attribute.
constexpr size_t extended_speeds2_byte = 56;
constexpr uint8_t xdr_is_active = 0x20;
constexpr uint8_t xdr_is_supported = 0x08;
constexpr size_t qp1_dropped_bytes = 20;
constexpr size_t adaptive_routing_enabled_byte = 3;

constexpr unsigned administration_version = 2;
constexpr uint64_t path_by_lids = 1U << 4 | 1U << 5;

const AttributeKind &kind_of(Attribute attribute)
{
    return attribute_kinds.at(size_t(attribute));
}

// libibmad's readers take pointers that are not const.
uint32_t header_field(const Mad &mad, MAD_FIELDS name)
{
    return mad_get_field(const_cast<uint8_t *>(mad.data()), 0, name);
}

uint32_t field(const Mad &mad, MAD_FIELDS name)
{
    return mad_get_field(const_cast<uint8_t *>(mad.data()), data_offset, name);
}

uint64_t field64(const Mad &mad, MAD_FIELDS name)
{
    return mad_get_field64(const_cast<uint8_t *>(mad.data()), data_offset, name);
}

uint32_t narrow_counter(const Mad &mad, MAD_FIELDS name)
{
    const uint8_t *bytes = &mad[data_offset + qp1_dropped_bytes];

    return name == IB_PC_QP1_DROP_F ? bytes[0] << 8 | bytes[1] : field(mad, name);
}

uint32_t highest_value(MAD_FIELDS name)
{
    static const Mad ones = [] {
        Mad mad;
        mad.fill(0xff);
        return mad;
    }();

    return narrow_counter(ones, name);
}

Rate decode_rate(const Mad &reply, MAD_FIELDS width, MAD_FIELDS speed, MAD_FIELDS extended_speed,
                 uint8_t xdr)
{
    constexpr Rate::Width width_of_bit[] = {Rate::x1, Rate::x4, Rate::x8, Rate::x12, Rate::x2};
    const uint32_t widths = field(reply, width);
    Rate rate;

    for (size_t bit = 0; bit < std::size(width_of_bit); ++bit)
        if (widths >> bit & 1)
            rate.widths |= width_of_bit[bit];
    rate.speeds = field(reply, speed) & (Rate::sdr | Rate::ddr | Rate::qdr);
    rate.speeds |= field(reply, extended_speed) * Rate::fdr;
    if (reply[data_offset + extended_speeds2_byte] & xdr)
        rate.speeds |= Rate::xdr;
    return rate;
}

CounterPlan plan_counters(uint32_t mask, uint32_t mask2)
{
    const bool wide_totals = mask & (pma_has_wide_traffic | pma_has_wide_totals_only);
    CounterPlan plan;

    plan.has_sums = mask & pma_has_sums;
    for (size_t i = 0; i < counter_count; ++i) {
        const CounterKind &kind = counter_kinds[i];

        if ((kind.narrow == IB_PC_XMT_WAIT_F && !(mask & pma_has_transmit_wait)) ||
            (kind.narrow == IB_PC_QP1_DROP_F && !(mask & pma_has_qp1_dropped)))
            continue;
        if (kind.narrow == IB_NO_FIELD) {
            plan.wide[i] = mask & pma_has_wide_traffic;
        } else {
            plan.wide[i] = kind.is_traffic() ? wide_totals : mask2 & pma2_has_wide_errors;
            plan.narrow[i] = !plan.wide[i];
        }
    }
    return plan;
}

} // namespace

std::string_view name_of(Attribute attribute)
{
    return kind_of(attribute).name;
}

bool Query::is_smp() const
{
    return kind_of(attribute).mgmt_class == IB_SMI_DIRECT_CLASS;
}

Mad Query::encode() const
{
    Mad mad{};
    const auto set = [&](MAD_FIELDS name, uint32_t value) {
        mad_set_field(mad.data(), 0, name, value);
    };

    set(IB_MAD_BASEVER_F, 1);
    set(IB_MAD_MGMTCLASS_F, kind_of(attribute).mgmt_class);
    set(IB_MAD_CLASSVER_F, 1);
    set(IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
    set(IB_MAD_ATTRID_F, kind_of(attribute).id);
    if (attribute == Attribute::path_record) {
        set(IB_MAD_CLASSVER_F, administration_version);
        mad_set_field64(mad.data(), 0, IB_SA_COMPMASK_F, path_by_lids);
        mad_set_field(mad.data(), IB_SA_DATA_OFFS, IB_SA_PR_SLID_F, path.first);
        mad_set_field(mad.data(), IB_SA_DATA_OFFS, IB_SA_PR_DLID_F, path.second);
        return mad;
    }
    if (!is_smp()) {
        mad_set_field(mad.data(), data_offset, IB_PC_PORT_SELECT_F, index);
        return mad;
    }

    std::array<uint8_t, IB_SUBNET_PATH_HOPS_MAX> hops{};
    for (size_t hop = 0; hop < route.size(); ++hop)
        hops.at(hop + 1) = route[hop];
    mad_set_array(mad.data(), 0, IB_DRSMP_PATH_F, hops.data());
    mad_set_field64(mad.data(), 0, IB_MAD_MKEY_F, m_key);
    set(IB_MAD_ATTRMOD_F, index);
    set(IB_DRSMP_HOPCNT_F, route.size());
    set(IB_DRSMP_DRSLID_F, permissive_lid);
    set(IB_DRSMP_DRDLID_F, permissive_lid);
    return mad;
}

std::optional<uint16_t> decode_status(const Query &query, const Mad &reply)
{
    const AttributeKind &kind = kind_of(query.attribute);
    const uint16_t status =
        header_field(reply, query.is_smp() ? IB_DRSMP_STATUS_F : IB_MAD_STATUS_F);

    // A redirection comes as another attribute.
    if (header_field(reply, IB_MAD_MGMTCLASS_F) != kind.mgmt_class ||
        (!status && header_field(reply, IB_MAD_ATTRID_F) != kind.id))
        return std::nullopt;
    return status;
}

std::optional<Arrival> decode_node_info(const Mad &reply)
{
    const NodeInfo node{
        .guid = field64(reply, IB_NODE_GUID_F),
        .system_guid = field64(reply, IB_NODE_SYSTEM_GUID_F),
        .type = NodeType(field(reply, IB_NODE_TYPE_F)),
        .port_count = uint8_t(field(reply, IB_NODE_NPORTS_F)),
        .device_id = uint16_t(field(reply, IB_NODE_DEVID_F)),
        .vendor_id = field(reply, IB_NODE_VENDORID_F),
    };
    const uint8_t port = field(reply, IB_NODE_LOCAL_PORT_F);

    // Port 255 would select the sum of all ports' counters.
    if (!node.guid || node.type < NodeType::adapter || node.type > NodeType::router ||
        node.port_count == UINT8_MAX || port > node.port_count || (!port && !node.is_switch()))
        return std::nullopt;
    return Arrival{node, port, field64(reply, IB_NODE_PORT_GUID_F)};
}

std::string decode_description(const Mad &reply)
{
    const auto *const start = reply.begin() + data_offset;

    return printable(std::string(start, std::find(start, start + IB_SMP_DATA_SIZE, 0)));
}

SwitchInfo decode_switch_info(const Mad &reply)
{
    return {bool(field(reply, IB_SW_ENHANCED_PORT0_F)),
            std::min({field(reply, IB_SW_LINEAR_FDB_CAP_F),
                      field(reply, IB_SW_LINEAR_FDB_TOP_F) + 1, last_unicast_lid + 1U})};
}

std::span<const uint8_t> decode_exits(const Mad &reply)
{
    return std::span(reply).subspan(data_offset, lids_per_block);
}

bool decode_is_adaptive(const Mad &reply)
{
    return reply[data_offset + adaptive_routing_enabled_byte] & 1;
}

SlToVl decode_sl_to_vl(const Mad &reply)
{
    SlToVl lanes;

    for (size_t sl = 0; sl < lanes.size(); ++sl)
        lanes[sl] = reply[data_offset + sl / 2] >> (sl % 2 ? 0 : 4) & 0xf;
    return lanes;
}

ManagerState decode_manager_state(const Mad &reply)
{
    const auto state = ManagerState(field(reply, IB_SMINFO_STATE_F));

    return state <= ManagerState::master ? state : ManagerState::inactive;
}

uint8_t decode_path_sl(const Mad &reply)
{
    return mad_get_field(const_cast<uint8_t *>(reply.data()), IB_SA_DATA_OFFS, IB_SA_PR_SL_F);
}

EndPortInfo decode_end_port_info(const Mad &reply)
{
    const uint32_t mask = field(reply, IB_PORT_CAPMASK_F);
    const uint32_t mask2 = mask & port_has_mask2 ? field(reply, IB_PORT_CAPMASK2_F) : 0;
    uint16_t speeds = Rate::sdr | Rate::ddr | Rate::qdr | Rate::fdr10;

    if (mask & port_has_extended_speeds)
        speeds |= Rate::fdr | Rate::edr | Rate::hdr | Rate::ndr |
                  (mask2 & port2_has_extended_speeds2 ? Rate::xdr : 0);
    return {Lid(field(reply, IB_PORT_SMLID_F)), uint8_t(field(reply, IB_PORT_SMSL_F)),
            bool(mask & port_runs_manager), speeds};
}

PortInfo decode_port_info(const Mad &reply)
{
    constexpr uint8_t lane_counts[] = {1, 1, 2, 4, 8, 15};

    return {
        .lid = Lid(field(reply, IB_PORT_LID_F)),
        .lmc = uint8_t(field(reply, IB_PORT_LMC_F)),
        .state = PortState(field(reply, IB_PORT_STATE_F)),
        .physical = PhysicalState(field(reply, IB_PORT_PHYS_STATE_F)),
        .virtual_lanes = lane_counts[std::min<size_t>(field(reply, IB_PORT_OPER_VLS_F),
                                                      std::size(lane_counts) - 1)],
        .active = decode_rate(reply, IB_PORT_LINK_WIDTH_ACTIVE_F, IB_PORT_LINK_SPEED_ACTIVE_F,
                              IB_PORT_LINK_SPEED_EXT_ACTIVE_F, xdr_is_active),
        .supported =
            decode_rate(reply, IB_PORT_LINK_WIDTH_SUPPORTED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
                        IB_PORT_LINK_SPEED_EXT_SUPPORTED_F, xdr_is_supported),
    };
}

void decode_mellanox_port_info(const Mad &reply, PortInfo &info)
{
    if (field(reply, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & mellanox_fdr10)
        info.active.speeds |= Rate::fdr10;
    if (field(reply, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F) & mellanox_fdr10)
        info.supported.speeds |= Rate::fdr10;
}

CounterPlan decode_class_port_info(const Mad &reply)
{
    return plan_counters(field(reply, IB_CPI_CAPMASK_F), field(reply, IB_CPI_CAPMASK2_F));
}

CounterPlan presumed_counters()
{
    return plan_counters(pma_has_wide_totals_only, 0);
}

std::optional<Destination> decode_redirection(const Mad &reply)
{
    const Destination to{
        Lid(field(reply, IB_CPI_REDIRECT_LID_F)), uint8_t(field(reply, IB_CPI_REDIRECT_SL_F)),
        field(reply, IB_CPI_REDIRECT_QP_F), uint16_t(field(reply, IB_CPI_REDIRECT_PKEY_F))};

    if (!to.lid || to.lid > last_unicast_lid || !to.qpn ||
        field(reply, IB_CPI_REDIRECT_QKEY_F) != IB_DEFAULT_QP1_QKEY)
        return std::nullopt;
    return to;
}

void decode_counters(const Mad &reply, const CounterPlan &plan, bool wide, Counters &counters)
{
    const CounterSet wanted = wide ? plan.wide : plan.narrow;

    for (size_t i = 0; i < counter_count; ++i) {
        if (!wanted[i])
            continue;

        const CounterKind &kind = counter_kinds[i];
        const uint64_t value =
            wide ? field64(reply, kind.wide) : narrow_counter(reply, kind.narrow);
        counters.values[i] = value;
        counters.present[i] = true;
        counters.saturated[i] = value && value == (wide ? UINT64_MAX : highest_value(kind.narrow));
    }
}

} // namespace udlink::tool::sweep
