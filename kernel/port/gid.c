// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_addr.h>

#include "port/port.h"

/* An address handle has eight bits for it. */
#define UDLINK_MAX_GID_INDEX	U8_MAX

struct udlink_gid_query {
	const struct net *net;
	const union ib_gid *dgid;
	const union ib_gid *routed;
};

static struct in6_addr *udlink_gid_as_ip(const union ib_gid *gid)
{
	return (struct in6_addr *)gid->raw;
}

const struct ib_gid_attr *udlink_gid_at(struct udlink_port *port, unsigned int index)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(port->ibdev, port->num, index);

	return IS_ERR(gid) ? ERR_PTR(-EADDRNOTAVAIL) : gid;
}

static bool udlink_gid_on_vlan(const struct ib_gid_attr *gid, u16 wanted)
{
	u16 vlan = UDLINK_NO_VLAN;

	if (gid->gid_type != IB_GID_TYPE_IB && rdma_read_gid_l2_fields(gid, &vlan, NULL))
		return false;
	return vlan == wanted;
}

/* bnxt_re tells the VLAN only on QP1, so with none the GID may be on any. */
int udlink_gid_find(struct udlink_port *port, const union ib_gid *gid, enum ib_gid_type type,
		    u16 vlan)
{
	int index, found = -EADDRNOTAVAIL;
	bool exact = false;

	for (index = 0; index <= UDLINK_MAX_GID_INDEX && !exact; index++) {
		const struct ib_gid_attr *entry = udlink_gid_at(port, index);

		if (IS_ERR(entry))
			continue;
		if (entry->gid_type == type && !memcmp(&entry->gid, gid, sizeof(*gid))) {
			exact = udlink_gid_on_vlan(entry, vlan);
			if (exact || vlan == UDLINK_NO_VLAN)
				found = index;
		}
		rdma_put_gid_attr(entry);
	}
	return found;
}

static bool udlink_gid_in_net(const struct ib_gid_attr *gid, const struct net *net)
{
	struct net_device *ndev;
	bool inside;

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(gid);
	inside = !IS_ERR(ndev) && net_eq(dev_net(ndev), net);
	rcu_read_unlock();
	return inside;
}

/* Higher is better, and 0 is unusable. Each preference outweighs all after it. */
static unsigned int udlink_gid_score(const struct ib_gid_attr *gid,
				     const struct udlink_gid_query *query)
{
	struct in6_addr *ip = udlink_gid_as_ip(&gid->gid);
	unsigned int score = 1;

	if (query->dgid && udlink_gid_is_ipv4(ip) != udlink_gid_is_ipv4(query->dgid))
		return 0;

	score = score * 2 + udlink_gid_in_net(gid, query->net);
	score = score * 2 + (gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP);
	if (!query->dgid) {
		score = score * 2 + !rdma_link_local_addr(ip);
		return score * 2 + udlink_gid_is_ipv4(ip);
	}

	score = score * 2 + ipv6_addr_equal(ip, udlink_gid_as_ip(query->routed));
	score = score * 2 + (rdma_link_local_addr(ip) ==
			     rdma_link_local_addr(udlink_gid_as_ip(query->dgid)));
	return score * 256 + ipv6_addr_diff(ip, udlink_gid_as_ip(query->dgid));
}

static const struct ib_gid_attr *udlink_gid_best(struct udlink_port *port,
						 const struct udlink_gid_query *query)
{
	const struct ib_gid_attr *best = ERR_PTR(-EADDRNOTAVAIL);
	unsigned int index, best_score = 0;

	for (index = 0; index <= UDLINK_MAX_GID_INDEX; index++) {
		const struct ib_gid_attr *gid = udlink_gid_at(port, index);
		unsigned int score;

		if (IS_ERR(gid))
			continue;
		score = udlink_gid_score(gid, query);
		if (score > best_score) {
			swap(best, gid);
			best_score = score;
		}
		if (!IS_ERR(gid))
			rdma_put_gid_attr(gid);
	}
	return best;
}

const struct ib_gid_attr *udlink_gid_most_routable(struct udlink_port *port,
						   const struct net *net)
{
	struct udlink_gid_query query = { .net = net };

	return port->roce ? udlink_gid_best(port, &query) : udlink_gid_at(port, 0);
}

const struct ib_gid_attr *udlink_gid_towards(struct udlink_port *port, const struct net *net,
					     const union ib_gid *dgid, const union ib_gid *routed)
{
	struct udlink_gid_query query = { .net = net, .dgid = dgid, .routed = routed };

	return udlink_gid_best(port, &query);
}
