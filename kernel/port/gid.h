/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Choosing among a port's own GIDs. A failure is -EADDRNOTAVAIL. */
#ifndef UDLINK_GID_H
#define UDLINK_GID_H

#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#define UDLINK_NO_VLAN	0xffff

struct udlink_port;

static inline bool udlink_gid_is_ipv4(const void *gid)
{
	static const u8 mapped[12] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid, mapped, sizeof(mapped));
}

/* Returns its index. Any context. */
int udlink_gid_find(struct udlink_port *port, const union ib_gid *gid, enum ib_gid_type type,
		    u16 vlan);

/* These return a reference for rdma_put_gid_attr(). */
const struct ib_gid_attr *udlink_gid_at(struct udlink_port *port, unsigned int index);
/* The one to give to peers. */
const struct ib_gid_attr *udlink_gid_most_routable(struct udlink_port *port,
						   const struct net *net);
/* The one to reach @dgid from. @routed is the source that the IP stack would use. */
const struct ib_gid_attr *udlink_gid_towards(struct udlink_port *port, const struct net *net,
					     const union ib_gid *dgid, const union ib_gid *routed);

#endif
