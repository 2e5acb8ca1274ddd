// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Reading management datagrams.
#pragma once

#include <endian.h>
#include <infiniband/mad.h>
#include <infiniband/umad_sm.h>

namespace vhca {

// libibmad reads through pointers that are not const.
inline unsigned get(const uint8_t *attribute, MAD_FIELDS field)
{
    return mad_get_field(const_cast<uint8_t *>(attribute), 0, field);
}

inline uint64_t get64(const uint8_t *attribute, MAD_FIELDS field)
{
    return mad_get_field64(const_cast<uint8_t *>(attribute), 0, field);
}

inline bool is_smp(const umad_smp &mad)
{
    return mad.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
           mad.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

inline bool is_good_reply(const umad_smp &reply, uint16_t attribute)
{
    return is_smp(reply) && be16toh(reply.attr_id) == attribute &&
           !(be16toh(reply.status) & ~UMAD_SMP_DIRECTION);
}

} // namespace vhca
