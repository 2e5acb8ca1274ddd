// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Questions to the subnet administrator: one path, or a whole table.
#include <cstring>
#include <string>
#include <vector>

#include <infiniband/sa.h>

#include "error.hpp"
#include "sa_channel.hpp"

struct udlink_sa {
    udlink::detail::SaChannel channel;
    uint64_t serial = 0; // tells a reply from that to an interrupted query
};

namespace udlink::detail {
namespace {

constexpr size_t sa_headers = offsetof(umad_sa_packet, data);

// A path record's component mask.
constexpr uint64_t by_dgid = 1U << 2;
constexpr uint64_t by_sgid = 1U << 3;
constexpr uint64_t by_reversible = 1U << 11;
constexpr uint64_t by_path_count = 1U << 12;
constexpr uint64_t by_pkey = 1U << 13;

struct Table : udlink_sa_table {
    std::vector<uint64_t> reply;
};

int open_sa(const char *device, udlink_sa &sa)
{
    udlink_agent_attr agent{};
    agent.flags = UDLINK_AGENT_RMPP;
    return sa.channel.open(device, agent);
}

// The reply stays in the ring until the next query.
int ask(udlink_sa &sa, const umad_sa_packet &request, udlink_completion &reply) noexcept
{
    if (const int error = sa.channel.send(request, ++sa.serial))
        return error;
    for (;;) {
        const int count = udlink_wait(sa.channel.endpoint(), &reply, 1, -1);
        if (count < 0) {
            udlink_cancel(sa.channel.endpoint(), sa.serial, UDLINK_SILENT, 0);
            return fail(-count, "the wait for the subnet administrator ended: %s",
                        error_text(-count));
        }
        if (count && reply.type == UDLINK_OP_MAD_SEND && reply.user_data == sa.serial)
            return sa.channel.outcome(reply);
    }
}

umad_sa_packet make_path_request(const uint8_t *from, const uint8_t *to, uint16_t pkey) noexcept
{
    ibv_path_record wanted{};
    std::memcpy(wanted.sgid.raw, from, sizeof(wanted.sgid));
    std::memcpy(wanted.dgid.raw, to, sizeof(wanted.dgid));
    wanted.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1;
    wanted.pkey = htobe16(pkey);

    umad_sa_packet request = make_sa_request(UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC);
    request.comp_mask =
        htobe64(by_dgid | by_sgid | by_reversible | by_path_count | (pkey ? by_pkey : 0));
    std::memcpy(request.data, &wanted, sizeof(wanted));
    return request;
}

int read_path(const umad_sa_packet &reply, const udlink_port_info &port, udlink_path &path) noexcept
{
    ibv_path_record record;
    std::memcpy(&record, reply.data, sizeof(record));
    const uint8_t mtu = umad_sa_get_rate_mtu_or_life(record.mtu);
    if (!record.dlid || mtu < IBV_MTU_256 || mtu > IBV_MTU_4096)
        return fail(EPROTO, "the subnet administrator's path has no valid LID or MTU");

    path = {};
    path.mtu = 128U << mtu;
    path.packet_lifetime = umad_sa_get_rate_mtu_or_life(record.packetlifetime);
    udlink_addr &addr = path.addr;
    addr.lid = be16toh(record.dlid);
    addr.path_bits = be16toh(record.slid) & ((1U << port.lmc) - 1);
    addr.pkey = be16toh(record.pkey);
    addr.sl = be16toh(record.qosclass_sl) & 0xf;
    addr.rate = umad_sa_get_rate_mtu_or_life(record.rate);

    // A hop limit of 0 or 1 means that the path stays in the subnet.
    const uint32_t route = be32toh(record.flowlabel_hoplimit);
    if ((route & 0xff) > 1 || port.flags & UDLINK_PORT_NEEDS_GRH) {
        addr.flags = UDLINK_ADDR_GRH;
        std::memcpy(addr.gid, record.dgid.raw, sizeof(addr.gid));
        addr.hop_limit = route & 0xff;
        addr.flow_label = route >> 8 & 0xfffff;
        addr.traffic_class = record.tclass;
    }
    return 0;
}

// With no source, the path starts at the channel's own GID.
int get_path(udlink_sa &sa, const uint8_t *from, const uint8_t *to, uint16_t pkey,
             udlink_path &path) noexcept
{
    if (const int error = sa.channel.refresh())
        return error;
    const udlink_port_info &port = sa.channel.port();
    udlink_completion reply;
    const int error = ask(sa, make_path_request(from ? from : port.gid, to, pkey), reply);
    if (error == -ENOENT) {
        char text[INET6_ADDRSTRLEN];
        return fail(EHOSTUNREACH,
                    "there is no path from %s:%u to %s; check the GID and the partition",
                    port.ibdev, port.port, inet_ntop(AF_INET6, to, text, sizeof(text)));
    }
    return error ? error : read_path(sa_packet_of(reply), port, path);
}

umad_sa_packet make_table_request(const udlink_sa_query &query) noexcept
{
    umad_sa_packet request = make_sa_request(UMAD_SA_METHOD_GET_TABLE, query.attribute);
    const __be64 key = htobe64(query.sm_key);
    std::memcpy(request.sm_key, &key, sizeof(key));
    request.mad_hdr.attr_mod = htobe32(query.modifier);
    request.comp_mask = htobe64(query.component_mask);
    if (query.match_len)
        std::memcpy(request.data, query.match, query.match_len);
    return request;
}

int read_table(udlink_sa &sa, const udlink_completion &reply, Table &table)
{
    table.reply.resize(reply.full_len / sizeof(uint64_t) + 1);
    const ssize_t len =
        udlink_mad_fetch(sa.channel.endpoint(), &reply, table.reply.data(), reply.full_len);
    if (len < 0)
        return fail(static_cast<int>(-len), "cannot fetch the table: %s",
                    error_text(static_cast<int>(-len)));

    const umad_sa_packet first = sa_packet_of(reply);
    table.records = table.reply.data() + sa_headers / sizeof(uint64_t);
    table.stride = be16toh(first.attr_offset) * sizeof(uint64_t);
    table.count = table.stride ? (len - sa_headers) / table.stride : 0;
    // Without RMPP a reply has no length of its own, and the rest of it is padding.
    if (!(first.rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE))
        table.count = std::min<size_t>(table.count, 1);
    return 0;
}

int get_table(udlink_sa &sa, const udlink_sa_query &query, Table &table)
{
    if (query.attribute > UINT16_MAX || query.match_len > UMAD_LEN_SA_DATA ||
        (query.match_len && !query.match) || query.reserved[0] || query.reserved[1])
        return fail(EINVAL,
                    "a query needs a 16-bit attribute, at most %d bytes to match, and zeros in "
                    "its reserved fields",
                    UMAD_LEN_SA_DATA);
    if (const int error = sa.channel.refresh())
        return error;
    udlink_completion reply;
    const int error = ask(sa, make_table_request(query), reply);
    if (error)
        return error == -ENOENT ? 0 : error;
    return read_table(sa, reply, table);
}

} // namespace

int look_up_path(const udlink_port_info &from, const uint8_t (&gid)[16], uint16_t pkey,
                 udlink_path &path)
{
    udlink_sa sa;
    const std::string device = std::string(from.ibdev) + ':' + std::to_string(from.port);
    if (const int error = open_sa(device.c_str(), sa))
        return error;
    return get_path(sa, from.gid, gid, pkey, path);
}

} // namespace udlink::detail

using namespace udlink::detail;

int udlink_sa_open(const char *device, udlink_sa **sa)
{
    *sa = nullptr;
    return slow_call([&] {
        auto opened = std::make_unique<udlink_sa>();
        const int error = open_sa(device, *opened);
        if (!error)
            *sa = opened.release();
        return error;
    });
}

void udlink_sa_close(udlink_sa *sa)
{
    delete sa;
}

int udlink_sa_set_timeout(udlink_sa *sa, uint32_t timeout_ms, uint32_t retries)
{
    if (!timeout_ms || retries > UINT16_MAX)
        return fail(EINVAL, "give a timeout above 0 and at most %d retries", UINT16_MAX);
    sa->channel.timeout_ms = timeout_ms;
    sa->channel.retries = retries;
    return 0;
}

int udlink_sa_path(udlink_sa *sa, const uint8_t gid[16], uint16_t pkey, udlink_path *path)
{
    return get_path(*sa, nullptr, gid, pkey, *path);
}

int udlink_sa_get_table(udlink_sa *sa, const udlink_sa_query *query, udlink_sa_table **table)
{
    *table = nullptr;
    return slow_call([&] {
        auto found = std::make_unique<Table>();
        const int error = get_table(*sa, *query, *found);
        if (!error)
            *table = found.release();
        return error;
    });
}

void udlink_sa_table_free(udlink_sa_table *table)
{
    delete static_cast<Table *>(table);
}
