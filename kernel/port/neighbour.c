// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/types.h>
#include <net/ip6_route.h>
#include <net/neighbour.h>
#include <net/route.h>

#include "port/port.h"

bool udlink_neighbour_gid(const struct neighbour *neigh, union ib_gid *gid)
{
	if (neigh->tbl->family == AF_INET)
		ipv6_addr_set_v4mapped(*(__be32 *)neigh->primary_key, (struct in6_addr *)gid);
	else if (neigh->tbl->family == AF_INET6)
		memcpy(gid, neigh->primary_key, sizeof(*gid));
	else
		return false;
	return true;
}

/* Under RCU. */
static struct dst_entry *udlink_ip_route(struct net_device *ndev, const struct in6_addr *from,
					 const struct in6_addr *to)
{
	if (ipv6_addr_v4mapped(to)) {
		struct flowi4 flow = {
			.flowi4_oif = ndev->ifindex,
			.saddr = from->s6_addr32[3],
			.daddr = to->s6_addr32[3],
		};
		struct rtable *route = ip_route_output_key(dev_net(ndev), &flow);

		return IS_ERR(route) ? NULL : &route->dst;
	}
	if (IS_REACHABLE(CONFIG_IPV6)) {
		struct flowi6 flow = { .flowi6_oif = ndev->ifindex, .saddr = *from, .daddr = *to };

		return ip6_route_output(dev_net(ndev), NULL, &flow);
	}
	return NULL;
}

void udlink_neighbour_next_hop(const struct ib_gid_attr *sgid, const union ib_gid *dgid,
			       union ib_gid *hop)
{
	const struct in6_addr *to = (const struct in6_addr *)dgid;
	struct neighbour *neigh = NULL;
	struct dst_entry *dst = NULL;
	struct net_device *ndev;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(sgid);
	if (!IS_ERR(ndev))
		dst = udlink_ip_route(ndev, (const struct in6_addr *)&sgid->gid, to);
	if (dst && !dst->error)
		neigh = dst_neigh_lookup(dst, ipv6_addr_v4mapped(to) ? &to->s6_addr32[3] :
								       to->s6_addr32);
	rcu_read_unlock();

	if (neigh) {
		udlink_neighbour_gid(neigh, hop);
		/* An adapter's packets bypass the stack, so nothing else probes a stale entry. */
		neigh_event_send(neigh, NULL);
		neigh_release(neigh);
	}
	dst_release(dst);
}
