// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <net/inet_ecn.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "port/port.h"

#define UDLINK_ADDR_FLAGS	(UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX | UDLINK_ADDR_PKEY_INDEX)
#define UDLINK_MAX_PATH_BITS	0x7f

static bool udlink_addr_has_grh(const struct udlink_port *port, const struct udlink_addr *addr)
{
	return port->roce || addr->flags & UDLINK_ADDR_GRH;
}

static bool udlink_gid_is_unicast(const u8 *gid)
{
	struct in6_addr ip;

	memcpy(&ip, gid, sizeof(ip));
	if (ipv6_addr_v4mapped(&ip))
		return ip.s6_addr32[3] && !ipv4_is_multicast(ip.s6_addr32[3]) &&
		       !ipv4_is_lbcast(ip.s6_addr32[3]);
	return !ipv6_addr_any(&ip) && !ipv6_addr_is_multicast(&ip);
}

int udlink_addr_check(const struct udlink_port *port, const struct udlink_addr *addr, bool smp)
{
	if (addr->flags & ~UDLINK_ADDR_FLAGS ||
	    memchr_inv(addr->reserved, 0, sizeof(addr->reserved)))
		return -EINVAL;
	if (addr->qpn >= IB_MULTICAST_QPN || addr->flow_label > IB_GRH_FLOWLABEL_MASK ||
	    addr->sl > UDLINK_MAX_SL || addr->path_bits > UDLINK_MAX_PATH_BITS)
		return -EINVAL;
	if (addr->rate && ib_rate_to_mbps(addr->rate) < 0)
		return -EINVAL;
	if (udlink_addr_has_grh(port, addr) && !udlink_gid_is_unicast(addr->gid))
		return -EINVAL;
	if (!port->roce && !smp && (!addr->lid || addr->lid >= be16_to_cpu(IB_MULTICAST_LID_BASE)))
		return -EINVAL;
	if (port->needs_grh && !(addr->flags & UDLINK_ADDR_GRH) &&
	    (addr->qpn != 1 || addr->lid != READ_ONCE(port->sm_lid)))
		return -EDESTADDRREQ;
	return 0;
}

int udlink_rail_find_pkey(struct udlink_rail *rail, u16 pkey)
{
	u16 index;

	if (!(pkey & ~UDLINK_PKEY_FULL_MEMBER) ||
	    ib_find_cached_pkey(rail->port->ibdev, rail->port->num, pkey, &index))
		return -ENOKEY;
	return index;
}

int udlink_addr_pkey_index(struct udlink_rail *rail, const struct udlink_addr *addr)
{
	u16 pkey;

	if (addr->flags & UDLINK_ADDR_PKEY_INDEX) {
		if (addr->pkey_index != rail->pkey_index &&
		    ib_get_cached_pkey(rail->port->ibdev, rail->port->num, addr->pkey_index, &pkey))
			return -ENOKEY;
		return addr->pkey_index;
	}
	if (!addr->pkey || addr->pkey == rail->pkey)
		return rail->pkey_index;
	return udlink_rail_find_pkey(rail, addr->pkey);
}

/* Fields that the link layer ignores stay zero, so that they split no entry. */
void udlink_addr_to_key(const struct udlink_rail *rail, const struct udlink_addr *addr,
			struct ib_pd *pd, struct udlink_dest_key *key)
{
	const struct udlink_port *port = rail->port;

	*key = (struct udlink_dest_key) { .pd = pd, .sl = addr->sl, .rate = addr->rate };
	if (!port->roce) {
		key->dlid = addr->lid;
		key->path_bits = addr->path_bits & (BIT(READ_ONCE(port->lmc)) - 1);
	}
	if (udlink_addr_has_grh(port, addr)) {
		memcpy(&key->dgid, addr->gid, sizeof(key->dgid));
	} else if (port->needs_grh) {
		key->dgid.global.subnet_prefix = READ_ONCE(port->subnet_prefix);
		key->dgid.global.interface_id = cpu_to_be64(IB_SA_WELL_KNOWN_GUID);
	} else {
		return;
	}

	key->has_grh = true;
	key->flow_label = addr->flow_label;
	key->traffic_class = addr->traffic_class;
	key->hop_limit = addr->hop_limit;

	if (addr->flags & UDLINK_ADDR_GID_INDEX)
		key->gid_index = addr->gid_index;
	else if (rail->gid_index >= 0)
		key->gid_index = rail->gid_index;
	else if (port->roce)
		key->netns = rail->net->ns.inum;
}

bool udlink_addr_same_port(const struct udlink_port *port, const struct udlink_addr *a,
			   const struct udlink_addr *b)
{
	if (udlink_addr_has_grh(port, a) && udlink_addr_has_grh(port, b))
		return !memcmp(a->gid, b->gid, sizeof(a->gid));
	return a->lid == b->lid;
}

/* Answer from the GID that was asked. Failing that, the default serves. */
static void udlink_addr_set_source(struct udlink_addr *addr, const struct udlink_gid_cache *local)
{
	addr->flags = local->valid ? UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX : UDLINK_ADDR_GRH;
	addr->gid_index = local->valid ? local->index : 0;
}

/* @local holds what to look for. */
static noinline void udlink_addr_find_source(struct udlink_port *port, struct udlink_gid_cache *local,
					     struct udlink_addr *addr)
{
	int index;

	local->generation = atomic_read(&port->dests.generation);
	index = udlink_gid_is_multicast(&local->gid) ? -EADDRNOTAVAIL :
		udlink_gid_find(port, &local->gid, local->type, local->vlan);
	local->index = index;
	local->valid = index >= 0;
	udlink_addr_set_source(addr, local);
}

void udlink_addr_reverse(struct udlink_port *port, const struct ib_wc *wc, const void *grh,
			 struct udlink_gid_cache *last, struct udlink_addr *addr)
{
	const union rdma_network_hdr *hdr = grh;
	enum rdma_network_type network;
	u16 vlan = UDLINK_NO_VLAN;
	__be64 prefix, interface;
	enum ib_gid_type type;
	u8 traffic_class;

	*addr = (struct udlink_addr) { .qpn = wc->src_qp, .sl = wc->sl & UDLINK_MAX_SL };
	if (!port->roce) {
		addr->lid = wc->slid;
		addr->path_bits = wc->dlid_path_bits & UDLINK_MAX_PATH_BITS;
	}
	if (!grh || !udlink_wc_has_grh(port, wc))
		return;

	network = udlink_wc_network(port, wc, hdr);
	if (network == RDMA_NETWORK_IPV4) {
		ipv6_addr_set_v4mapped(hdr->roce4grh.saddr, (struct in6_addr *)addr->gid);
		prefix = 0;
		interface = cpu_to_be64(0xffffULL << 32 | be32_to_cpu(hdr->roce4grh.daddr));
		traffic_class = hdr->roce4grh.tos;
	} else {
		u32 class_and_flow = be32_to_cpu(hdr->ibgrh.version_tclass_flow);

		memcpy(addr->gid, &hdr->ibgrh.sgid, sizeof(addr->gid));
		prefix = hdr->ibgrh.dgid.global.subnet_prefix;
		interface = hdr->ibgrh.dgid.global.interface_id;
		traffic_class = class_and_flow >> 20;
		addr->flow_label = class_and_flow & IB_GRH_FLOWLABEL_MASK;
	}
	if (port->roce) {
		traffic_class &= ~INET_ECN_MASK;
		/* A tag of 0 carries only a priority. */
		if (wc->wc_flags & IB_WC_WITH_VLAN && wc->vlan_id)
			vlan = wc->vlan_id;
	} else {
		addr->hop_limit = U8_MAX;
	}
	addr->traffic_class = traffic_class;

	type = ib_network_to_gid_type(network);
	if (likely(last->generation == atomic_read(&port->dests.generation) &&
		   last->type == type && last->vlan == vlan &&
		   last->gid.global.subnet_prefix == prefix &&
		   last->gid.global.interface_id == interface)) {
		udlink_addr_set_source(addr, last);
		return;
	}

	last->gid.global.subnet_prefix = prefix;
	last->gid.global.interface_id = interface;
	last->type = type;
	last->vlan = vlan;
	udlink_addr_find_source(port, last, addr);
}
