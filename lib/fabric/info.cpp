// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "info.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "domain.hpp"
#include "fabric.hpp"
#include "provider.hpp"
#include "service.hpp"
#include "versions.hpp"

namespace udlink::fabric {
namespace {

constexpr uint64_t kinds = message_kinds | access_kinds;
constexpr uint64_t directions = FI_SEND | FI_RECV;
constexpr uint64_t access_roles = FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t reach = FI_LOCAL_COMM | FI_REMOTE_COMM;
constexpr uint64_t send_caps = kinds | FI_SEND | FI_READ | FI_WRITE | FI_FENCE;
constexpr uint64_t receive_caps = kinds | FI_RECV | FI_DIRECTED_RECV | FI_SOURCE | FI_MULTI_RECV |
                                  FI_REMOTE_READ | FI_REMOTE_WRITE;
constexpr uint64_t all_caps = send_caps | receive_caps | reach;
// All that needs neither a mode nor manual progress.
constexpr uint64_t plainest_caps = all_caps & ~(FI_MULTI_RECV | access_kinds | access_roles);
// Those of accesses hold up to UDLINK_ACCESS_SHORT.
constexpr uint64_t orders = FI_ORDER_SAS | FI_ORDER_RAR | FI_ORDER_RAW | FI_ORDER_WAR |
                            FI_ORDER_WAW | FI_ORDER_RMA_RAR | FI_ORDER_RMA_RAW | FI_ORDER_RMA_WAR |
                            FI_ORDER_RMA_WAW | FI_ORDER_ATOMIC_RAR | FI_ORDER_ATOMIC_RAW |
                            FI_ORDER_ATOMIC_WAR | FI_ORDER_ATOMIC_WAW;

constexpr uint32_t address_format = provider_specific | 0x75646c;
constexpr uint32_t protocol_version = 1;
// Every bit is a field of its own, so any mask works.
constexpr uint64_t tag_format = 0xaaaaaaaaaaaaaaaa;
// Only memory and the adapter limit these; libfabric wants a number.
constexpr size_t object_count = 65536;
constexpr uint64_t max_message = 1ULL << 38;
// As a source it means "any": the module chooses an endpoint's address.
constexpr Address any_address{};

struct FreeInfo {
    void operator()(fi_info *info) const { fi_freeinfo(info); }
};
using Info = std::unique_ptr<fi_info, FreeInfo>;

template <class Attr>
Attr or_empty(const Attr *attr)
{
    Attr copy{};
    if (attr)
        std::memcpy(&copy, attr, common_size<Attr>);
    return copy;
}

// Hints with every part present. Zero means "anything" throughout.
struct Hints {
    explicit Hints(const fi_info *hints)
        : info(or_empty(hints)), tx(or_empty(info.tx_attr)), rx(or_empty(info.rx_attr)),
          ep(or_empty(info.ep_attr)), domain(or_empty(info.domain_attr)),
          fabric(or_empty(info.fabric_attr))
    {
    }

    fi_info info;
    fi_tx_attr tx;
    fi_rx_attr rx;
    fi_ep_attr ep;
    fi_domain_attr domain;
    fi_fabric_attr fabric;
};

struct Requirement {
    const char *name;
    bool met;
};

bool all_met(std::initializer_list<Requirement> requirements)
{
    for (auto [name, met] : requirements) {
        if (!met) {
            FI_INFO(&provider, FI_LOG_CORE, "cannot give the %s that was asked for\n", name);
            return false;
        }
    }
    return true;
}

bool within(uint64_t bits, uint64_t allowed)
{
    return !(bits & ~allowed);
}

bool can_meet(const fi_tx_attr &tx)
{
    return all_met({
        {"tx_attr caps", within(tx.caps, all_caps)},
        {"tx_attr op_flags", within(tx.op_flags, send_op_flags)},
        {"tx_attr msg_order", within(tx.msg_order, orders)},
        {"tx_attr comp_order", !tx.comp_order},
        {"tx_attr inject_size", tx.inject_size <= UDLINK_INJECT_MAX},
        {"tx_attr size", tx.size <= UDLINK_MAX_OPS},
        {"tx_attr iov_limit", tx.iov_limit <= iov_limit},
        {"tx_attr rma_iov_limit", tx.rma_iov_limit <= 1},
    });
}

bool can_meet(const fi_rx_attr &rx)
{
    return all_met({
        {"rx_attr caps", within(rx.caps, all_caps)},
        {"rx_attr op_flags", within(rx.op_flags, receive_op_flags)},
        {"rx_attr msg_order", within(rx.msg_order, orders)},
        {"rx_attr comp_order", !rx.comp_order},
        {"rx_attr size", rx.size <= UDLINK_MAX_OPS},
        {"rx_attr iov_limit", rx.iov_limit <= iov_limit},
    });
}

bool can_meet(const fi_ep_attr &ep)
{
    return all_met({
        {"ep_attr type", ep.type == FI_EP_UNSPEC || ep.type == FI_EP_RDM},
        {"ep_attr protocol_version", ep.protocol_version <= protocol_version},
        {"ep_attr max_msg_size", ep.max_msg_size <= max_message},
        {"ep_attr tx_ctx_cnt", ep.tx_ctx_cnt <= 1 || ep.tx_ctx_cnt == FI_SHARED_CONTEXT},
        {"ep_attr rx_ctx_cnt", ep.rx_ctx_cnt <= 1},
        {"ep_attr RMA ordering", std::max({ep.max_order_raw_size, ep.max_order_war_size,
                                           ep.max_order_waw_size}) <= UDLINK_ACCESS_SHORT},
        {"ep_attr auth_key", !ep.auth_key_size},
    });
}

bool can_meet(const fi_domain_attr &domain)
{
    return all_met({
        {"domain_attr caps", within(domain.caps, reach)},
        {"domain_attr av_type", domain.av_type <= FI_AV_TABLE},
        {"domain_attr cq_data_size", domain.cq_data_size <= sizeof(uint64_t)},
        {"domain_attr object count",
         std::max({domain.cq_cnt, domain.ep_cnt, domain.tx_ctx_cnt, domain.rx_ctx_cnt,
                   domain.mr_cnt, domain.cntr_cnt, domain.max_ep_stx_ctx}) <= object_count},
        {"domain_attr scalable endpoint", domain.max_ep_tx_ctx <= 1 && domain.max_ep_rx_ctx <= 1},
        {"domain_attr max_ep_srx_ctx", !domain.max_ep_srx_ctx},
        {"domain_attr mr_iov_limit", domain.mr_iov_limit <= iov_limit},
        {"domain_attr auth_key", !domain.auth_key_size},
    });
}

// InfiniBand and RoCE ports cannot reach each other, so they differ in fabric and protocol.
const char *fabric_name(const udlink_port_info &port)
{
    return port.link_layer == UDLINK_LINK_INFINIBAND ? "udlink-ib" : "udlink-roce";
}

uint32_t protocol(const udlink_port_info &port)
{
    return provider_specific | 0x75646c00 | port.link_layer;
}

bool is_wanted(const udlink_port_info &port, const Hints &hints)
{
    const char *name = hints.domain.name;
    auto *opened = static_cast<const Domain *>(hints.domain.domain);
    return all_met({
        {"fabric", !hints.fabric.name || !std::strcmp(hints.fabric.name, fabric_name(port))},
        {"domain", !name || name == domain_name(port) || !std::strcmp(name, port.ibdev)},
        {"open domain", !opened || (Domain::is_one(*opened) && opened->name == domain_name(port))},
        {"ep_attr protocol", !hints.ep.protocol || hints.ep.protocol == protocol(port)},
    });
}

template <class Value>
Value wanted_or(Value wanted, std::type_identity_t<Value> fallback)
{
    return wanted ? wanted : fallback;
}

void describe_contexts(fi_info &info, const Hints &hints)
{
    fi_tx_attr &tx = *info.tx_attr;
    tx.caps = info.caps & send_caps;
    tx.op_flags = hints.tx.op_flags;
    tx.msg_order = orders;
    tx.inject_size = UDLINK_INJECT_MAX;
    tx.size = UDLINK_MAX_OPS;
    tx.iov_limit = iov_limit;
    tx.rma_iov_limit = 1;
    tx.tclass = hints.tx.tclass;

    fi_rx_attr &rx = *info.rx_attr;
    rx.caps = info.caps & receive_caps;
    rx.op_flags = hints.rx.op_flags;
    rx.msg_order = orders;
    rx.size = UDLINK_MAX_OPS;
    rx.iov_limit = iov_limit;
}

// The two old modes are whole values, and come back as they are. Only accesses need any other:
// a key that the program chose could be guessed. Some programs take the three only together.
int region_mode(int wanted, uint64_t caps)
{
    if (wanted == mr_basic || wanted == mr_scalable)
        return wanted;
    return caps & access_kinds ? FI_MR_PROV_KEY | (wanted & (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED))
                               : 0;
}

void describe_domain(fi_domain_attr &domain, const fi_domain_attr &wanted, uint64_t caps)
{
    domain.domain = wanted.domain;
    domain.threading = wanted_or(wanted.threading, FI_THREAD_SAFE);
    domain.control_progress = wanted_or(wanted.control_progress, FI_PROGRESS_AUTO);
    domain.data_progress = wanted_or(wanted.data_progress,
                                     caps & FI_MULTI_RECV ? FI_PROGRESS_MANUAL : FI_PROGRESS_AUTO);
    domain.resource_mgmt = wanted_or(wanted.resource_mgmt, FI_RM_ENABLED);
    domain.av_type = wanted.av_type;
    domain.mr_mode = region_mode(wanted.mr_mode, caps);
    domain.mr_key_size = domain.cq_data_size = sizeof(uint64_t);
    domain.cq_cnt = domain.ep_cnt = domain.mr_cnt = domain.cntr_cnt = object_count;
    domain.tx_ctx_cnt = domain.rx_ctx_cnt = domain.max_ep_stx_ctx = object_count;
    domain.max_ep_tx_ctx = domain.max_ep_rx_ctx = 1;
    domain.mr_iov_limit = caps & access_kinds ? 1 : iov_limit;
    domain.caps = reach;
    domain.tclass = wanted.tclass;
}

// fi_freeinfo() will free the copy.
void *copy_of(const void *data, size_t size)
{
    void *copy = std::malloc(size);
    if (!copy)
        refuse(FI_ENOMEM);
    return std::memcpy(copy, data, size);
}

char *copy_of(const std::string &text)
{
    return static_cast<char *>(copy_of(text.c_str(), text.size() + 1));
}

Info describe(const udlink_port_info &port, uint64_t caps, const Hints &hints)
{
    Info info(fi_allocinfo());
    if (!info)
        refuse(FI_ENOMEM);
    info->caps = caps;
    info->addr_format = address_format;
    info->src_addr =
        copy_of(hints.info.src_addr ? hints.info.src_addr : &any_address, sizeof(Address));
    info->src_addrlen = sizeof(any_address);
    if (hints.info.dest_addr) {
        info->dest_addr = copy_of(hints.info.dest_addr, hints.info.dest_addrlen);
        info->dest_addrlen = hints.info.dest_addrlen;
    }
    describe_contexts(*info, hints);

    fi_ep_attr &ep = *info->ep_attr;
    ep.type = FI_EP_RDM;
    ep.protocol = protocol(port);
    ep.protocol_version = protocol_version;
    ep.max_msg_size = std::min<uint64_t>(max_message, SIZE_MAX);
    ep.max_order_raw_size = ep.max_order_war_size = ep.max_order_waw_size = UDLINK_ACCESS_SHORT;
    ep.mem_tag_format = wanted_or(hints.ep.mem_tag_format, tag_format);
    ep.tx_ctx_cnt = wanted_or(hints.ep.tx_ctx_cnt, 1);
    ep.rx_ctx_cnt = 1;

    describe_domain(*info->domain_attr, hints.domain, caps);
    info->domain_attr->name = copy_of(domain_name(port));
    info->fabric_attr->fabric = hints.fabric.fabric;
    info->fabric_attr->name = copy_of(fabric_name(port));
    return info;
}

Info list_ports(const std::vector<uint64_t> &offers, const Hints &hints)
{
    std::vector ports = usable_ports();
    std::erase_if(ports, [&](const udlink_port_info &port) { return !is_wanted(port, hints); });

    Info first;
    fi_info *last = nullptr;
    for (uint64_t caps : offers) {
        for (const udlink_port_info &port : ports) {
            fi_info *info = describe(port, caps, hints).release();
            if (last)
                last->next = info;
            else
                first.reset(info);
            last = info;
        }
    }
    return first;
}

bool is_source(const void *address, size_t size)
{
    return !address ||
           (size == sizeof(Address) && (!std::memcmp(address, &any_address, size) ||
                                        names_service(*static_cast<const Address *>(address))));
}

} // namespace

bool can_meet(const fi_info &wanted)
{
    Hints hints(&wanted);
    return can_meet(hints.ep) && can_meet(hints.tx) && can_meet(hints.rx) &&
           can_meet(hints.domain) &&
           all_met({
               {"caps", within(wanted.caps, all_caps)},
               {"addr_format", !wanted.addr_format || wanted.addr_format == address_format},
               {"src_addr", is_source(wanted.src_addr, wanted.src_addrlen)},
               {"dest_addr", !wanted.dest_addr || wanted.dest_addrlen == sizeof(Address)},
           });
}

uint64_t granted_caps(uint64_t wanted)
{
    uint64_t caps = wanted | reach | (wanted & kinds ? 0 : message_kinds);
    if ((caps & message_kinds) && !(caps & directions))
        caps |= directions;
    if ((caps & access_kinds) && !(caps & access_roles))
        caps |= access_roles;
    return caps;
}

bool uses_addresses(const fi_info &info)
{
    return info.domain_attr && (info.domain_attr->mr_mode & (FI_MR_VIRT_ADDR | mr_basic));
}

int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
             const fi_info *wanted, fi_info **list) noexcept
{
    Hints hints(wanted);
    if (!is_invited(hints.fabric.prov_name))
        return -FI_ENODATA;

    const uint64_t caps = granted_caps(hints.info.caps | hints.tx.caps | hints.rx.caps);
    const bool has_accesses = caps & access_kinds;
    if (!can_meet(hints.info) ||
        !all_met({
            {"API version", version >= FI_VERSION(1, 5)},
            // A shared buffer takes its next message only once the last has been reaped.
            {"automatic progress with FI_MULTI_RECV",
             !(caps & FI_MULTI_RECV) || hints.domain.data_progress != FI_PROGRESS_AUTO},
            {"RMA without FI_MR_PROV_KEY",
             !has_accesses || (hints.domain.mr_mode & (FI_MR_PROV_KEY | mr_basic))},
            {"mr_iov_limit with RMA", !has_accesses || hints.domain.mr_iov_limit <= 1},
        }))
        return -FI_ENODATA;

    std::optional<Address> named;
    if (node || service) {
        const bool source = flags & FI_SOURCE;
        named = source ? service_address(node, service, true) : destination_of(node, service);
        if (!all_met({{"node or service", named.has_value()}}))
            return -FI_ENODATA;
        (source ? hints.info.src_addr : hints.info.dest_addr) = &*named;
        (source ? hints.info.src_addrlen : hints.info.dest_addrlen) = sizeof(Address);
    }

    // Directed receives and sources change what calls mean, so hints have to ask for them.
    return guarded([&] {
        *list = list_ports(wanted ? std::vector{caps} : std::vector{plainest_caps, all_caps}, hints)
                    .release();
        return *list ? 0 : -FI_ENODATA;
    });
}

} // namespace udlink::fabric
