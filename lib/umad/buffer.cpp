// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
//
// The header that precedes a MAD in the caller's buffer, and the debugging output.
#include "common.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>

namespace {

constexpr std::size_t short_header_size = offsetof(ib_user_mad, addr.pkey_index);

std::atomic<bool> long_header;
std::atomic<int> debug_level;

ib_user_mad &header(void *umad)
{
    return *static_cast<ib_user_mad *>(umad);
}

} // namespace

void umad::use_long_header()
{
    long_header = true;
}

void umad::warn(const char *function, const char *format, ...)
{
    const int saved = errno;
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    std::vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    std::fprintf(stderr, "ibwarn: [%d] %s: %s\n", getpid(), function, text);
    errno = saved;
}

size_t umad_size()
{
    return long_header ? sizeof(ib_user_mad) : short_header_size;
}

void *umad_get_mad(void *umad)
{
    return static_cast<char *>(umad) + umad_size();
}

int umad_status(void *umad)
{
    return static_cast<int>(header(umad).status);
}

ib_mad_addr_t *umad_get_mad_addr(void *umad)
{
    return &header(umad).addr;
}

int umad_set_addr_net(void *umad, __be16 dlid, __be32 dqp, int sl, __be32 qkey)
{
    ib_mad_addr_t &addr = header(umad).addr;

    addr.lid = dlid;
    addr.qpn = dqp;
    addr.sl = sl;
    addr.qkey = qkey;
    return 0;
}

int umad_set_addr(void *umad, int dlid, int dqp, int sl, int qkey)
{
    return umad_set_addr_net(umad, htobe16(dlid), htobe32(dqp), sl, htobe32(qkey));
}

int umad_set_grh(void *umad, void *mad_addr)
{
    const auto *route = static_cast<const ib_mad_addr_t *>(mad_addr);
    ib_mad_addr_t &addr = header(umad).addr;

    addr.grh_present = route != nullptr;
    if (route) {
        addr.ib_gid = route->ib_gid;
        // Whatever its type says, this one comes in host order.
        addr.flow_label = htobe32(route->flow_label);
        addr.traffic_class = route->traffic_class;
        addr.hop_limit = route->hop_limit;
    }
    return 0;
}

int umad_set_pkey(void *umad, int pkey_index)
{
    if (long_header)
        header(umad).addr.pkey_index = pkey_index;
    return 0;
}

int umad_get_pkey(void *umad)
{
    return long_header ? header(umad).addr.pkey_index : 0;
}

int umad_debug(int level)
{
    if (level >= 0)
        debug_level = level;
    return debug_level;
}

void umad_addr_dump(ib_mad_addr_t *addr)
{
    char gid[2 * sizeof(addr->gid) + 1];

    for (std::size_t i = 0; i < sizeof(addr->gid); i++)
        std::snprintf(&gid[2 * i], 3, "%02x", addr->gid[i]);
    umad::warn(__func__,
               "qpn %d qkey 0x%x lid %u sl %d\n"
               "grh_present %d gid_index %d hop_limit %d traffic_class %d flow_label 0x%x "
               "pkey_index 0x%x\n"
               "Gid 0x%s",
               be32toh(addr->qpn), be32toh(addr->qkey), be16toh(addr->lid), addr->sl,
               addr->grh_present, addr->gid_index, addr->hop_limit, addr->traffic_class,
               addr->flow_label, addr->pkey_index, gid);
}

void umad_dump(void *umad)
{
    ib_user_mad &mad = header(umad);

    umad::warn(__func__, "agent id %d status %x timeout %d", mad.agent_id, mad.status,
               mad.timeout_ms);
    umad_addr_dump(&mad.addr);
}
