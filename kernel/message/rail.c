// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The endpoint's rails as message/reliable sees them: their addresses, state and packets. */
#include "message/message.h"

/* Past this, a packet that would have to wait for its address handle is lost instead. */
#define UDLINK_MAX_PARKED	1024
/* Flow labels between two RoCE ports. Switches spread them, and each takes an address handle. */
#define UDLINK_FLOWS		16
/* A receive queue grows to this under load. Drivers add one, and round up to a power of two. */
#define UDLINK_RX_MOST		2047

struct udlink_msg_route {
	struct udlink_route route;
	struct udlink_rail *rail;
};

static const u8 udlink_wire_links[] = {
	[UDLINK_FAMILY_INFINIBAND] = UDLINK_WIRE_INFINIBAND,
	[UDLINK_FAMILY_IPV4] = UDLINK_WIRE_ROCE_IPV4,
	[UDLINK_FAMILY_IPV6] = UDLINK_WIRE_ROCE_IPV6,
};

static __always_inline void udlink_msg_describe(struct udlink_wire_rail *wire, u8 family,
						const u8 *gid, u16 lid, u32 qpn)
{
	wire->qpn = cpu_to_be32(qpn);
	wire->lid = cpu_to_be16(lid);
	wire->link = udlink_wire_links[family];
	if (gid)
		memcpy(wire->gid, gid, sizeof(wire->gid));
	else
		memset(wire->gid, 0, sizeof(wire->gid));
}

static void udlink_msg_describe_own(struct udlink_msg_service *msg, const struct udlink_rail *rail,
				    const u8 *gid, u16 lid)
{
	u8 family = UDLINK_FAMILY_INFINIBAND;

	if (rail->port->roce)
		family = gid && udlink_gid_is_ipv4(gid) ? UDLINK_FAMILY_IPV4 : UDLINK_FAMILY_IPV6;
	udlink_msg_describe(&msg->rails[rail->index].address, family, gid, lid,
			    rail->qp->ibqp->qp_num);
	msg->rails[rail->index].address.flags = rail->port->needs_grh ? UDLINK_RAIL_NEEDS_GRH : 0;
}

/* Peers know a RoCE rail by its GID, so once they may have it we use that one or none. */
static const struct ib_gid_attr *udlink_msg_rail_gid(struct udlink_msg_service *msg,
						     struct udlink_rail *rail)
{
	struct udlink_msg_rail *own = &msg->rails[rail->index];
	struct udlink_port *port = rail->port;
	union ib_gid gid;

	if (port->roce && msg->published && own->has_gid) {
		memcpy(gid.raw, own->address.gid, sizeof(gid.raw));
		return rdma_find_gid_by_port(port->ibdev, &gid, own->gid_type, port->num, NULL);
	}
	if (rail->gid_index >= 0)
		return udlink_gid_at(port, rail->gid_index);
	return udlink_gid_most_routable(port, rail->net);
}

/* Returns whether the rail has an address. */
static bool udlink_msg_rail_locate(struct udlink_msg_service *msg, struct udlink_rail *rail)
{
	const struct ib_gid_attr *gid = udlink_msg_rail_gid(msg, rail);
	struct udlink_msg_rail *own = &msg->rails[rail->index];

	if (IS_ERR(gid))
		return false;

	udlink_msg_describe_own(msg, rail, gid->gid.raw,
				rail->port->roce ? 0 : READ_ONCE(rail->port->lid));
	own->gid_type = gid->gid_type;
	own->gid_index = gid->index;
	own->has_gid = true;
	rdma_put_gid_attr(gid);
	return true;
}

static u32 udlink_msg_least_mtu(const struct udlink_ep *ep)
{
	u32 i, mtu = UDLINK_MAX_MTU;

	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			mtu = clamp_t(u32, udlink_rail_mtu(ep->rails[i]), UDLINK_WIRE_MIN_MTU, mtu);
	return mtu;
}

/* Brings message/reliable up to date with every port. */
void udlink_msg_rails_refresh(struct udlink_msg_service *msg)
{
	struct udlink_reliable *reliable = &msg->transfer.reliable;
	struct udlink_rail *rail;
	unsigned int i;
	bool up;

	if (!msg->published)
		reliable->mtu = udlink_msg_least_mtu(msg->ep);

	for (i = 0; i < msg->ep->nr_rails; i++) {
		rail = msg->ep->rails[i];
		up = rail->attached && udlink_msg_rail_locate(msg, rail) && udlink_rail_active(rail) &&
		     rail->pkey_index >= 0 && udlink_rail_mtu(rail) >= reliable->mtu;
		udlink_reliable_set_rail(reliable, i, &msg->rails[i].address, up);
	}
	udlink_msg_inbox_refresh(msg);
}

/*
 * Others are about to learn our GIDs and MTU, which then stay as they are. An
 * endpoint that is cut off and has no peer to lose may take new ones.
 */
void udlink_msg_rails_publish(struct udlink_msg_service *msg)
{
	const struct udlink_reliable *reliable = &msg->transfer.reliable;

	if (msg->published && (reliable->rails[0].up || reliable->tally->own.value[UDLINK_C_PEERS]))
		return;
	msg->published = false;
	udlink_msg_rails_refresh(msg);
	msg->published = true;
}

void udlink_msg_rail_detach(struct udlink_rail *rail, int error)
{
	struct udlink_msg_service *msg = udlink_msg_enter(udlink_rail_ep(rail));
	struct udlink_msg_rail *own = &msg->rails[rail->index];

	udlink_reliable_set_rail(&msg->transfer.reliable, rail->index, &own->address, false);
	udlink_rc_leave_rail(&msg->channels, rail->index);
	if (own->packet)
		udlink_packet_put(own->packet);
	own->packet = NULL;
	udlink_msg_leave(msg);
}

/* On InfiniBand. The first half of a GID is its subnet's prefix, and a source has one only by a GRH. */
static bool udlink_msg_needs_grh(const struct udlink_msg_service *msg, const struct udlink_wire_rail *own,
				 const struct udlink_wire_rail *to)
{
	return to->halves[0] && (to->halves[0] != own->halves[0] || to == &msg->source ||
				 (to->flags | own->flags) & UDLINK_RAIL_NEEDS_GRH);
}

void udlink_msg_rail_address(struct udlink_rail *rail, const struct udlink_wire_rail *to,
			     struct udlink_addr *addr)
{
	const struct udlink_msg_service *msg = udlink_rail_ep(rail)->service;
	const struct udlink_msg_rail *own = &msg->rails[rail->index];

	*addr = (struct udlink_addr) {
		.qpn = be32_to_cpu(to->qpn),
		.lid = be16_to_cpu(to->lid),
		.sl = msg->sl,
	};
	if (rail->port->roce)
		addr->flow_label = 1 + hash_32(be32_to_cpu(own->address.qpn) * addr->qpn, ilog2(UDLINK_FLOWS));
	else if (!udlink_msg_needs_grh(msg, &own->address, to))
		return;

	addr->flags = UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX;
	addr->gid_index = own->gid_index;
	addr->traffic_class = msg->traffic_class;
	if (own->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP)
		addr->traffic_class = (msg->traffic_class & ~INET_ECN_MASK) | INET_ECN_ECT_0;
	memcpy(addr->gid, to->gid, sizeof(addr->gid));
}

static void *udlink_msg_packet(struct udlink_reliable *reliable, u32 index)
{
	struct udlink_msg_service *msg = udlink_msg_carried(reliable);
	struct udlink_msg_rail *own;
	struct udlink_qp *qp;

	if (index == UDLINK_LOCAL_RAIL)
		return msg->local_packet;
	qp = msg->ep->rails[index]->qp;
	own = &msg->rails[index];
	if (unlikely(!udlink_qp_room(qp)))
		return NULL;
	if (!own->packet)
		own->packet = udlink_packet_get(qp);
	if (likely(own->packet))
		return own->packet->data;
	udlink_reliable_retry(reliable);
	return NULL;
}

static void udlink_msg_forget(struct udlink_reliable *reliable, void *kept)
{
	struct udlink_msg_route *route = kept;

	udlink_route_release(route->rail, &route->route);
	udlink_account_free(reliable->account, route, sizeof(*route));
}

/* A route of the path's own if there is memory for it, and else one of the QP's. */
static struct udlink_route *udlink_msg_resolve(struct udlink_rail *rail,
					       const struct udlink_wire_rail *to, void **kept)
{
	struct udlink_msg_route *route = NULL;
	struct udlink_addr addr;

	udlink_msg_rail_address(rail, to, &addr);
	if (udlink_addr_check(rail->port, &addr, false))
		return ERR_PTR(-EINVAL);
	if (kept)
		route = udlink_account_zalloc(rail->account, sizeof(*route));
	if (!route || udlink_route_init(rail, &route->route, &addr)) {
		udlink_account_free(rail->account, route, sizeof(*route));
		return udlink_qp_route(rail->qp, &addr);
	}
	route->rail = rail;
	*kept = route;
	return &route->route;
}

/* A packet that cannot be sent is one more loss. */
static noinline void udlink_msg_held_up(struct udlink_msg_rail *own, struct udlink_packet *packet,
					int err)
{
	if (!err && own->parked < UDLINK_MAX_PARKED) {
		own->parked++;
		packet->owner = own;
		return;
	}
	if (!err)
		udlink_packet_cancel(packet);
	udlink_count(own->tally, UDLINK_C_TX_ERRORS);
}

static __always_inline void udlink_msg_send_by(struct udlink_msg_service *msg, u32 index,
					       struct udlink_route *route, u32 size)
{
	struct udlink_msg_rail *own = &msg->rails[index];
	struct udlink_packet *packet = own->packet;
	int err;

	own->packet = NULL;
	packet->len = size;
	packet->urgent = msg->transfer.reliable.closing;
	err = udlink_packet_send(packet, route);
	if (unlikely(err || packet->state == UDLINK_PACKET_PARKED))
		udlink_msg_held_up(own, packet, err);
}

static noinline void udlink_msg_transmit_anew(struct udlink_msg_service *msg, u32 index,
					      const struct udlink_wire_rail *to, void **kept, u32 size)
{
	struct udlink_route *route;

	if (index == UDLINK_LOCAL_RAIL) {
		udlink_msg_post_locally(msg, size);
		return;
	}
	route = udlink_msg_resolve(msg->ep->rails[index], to, kept);
	if (IS_ERR(route))
		udlink_msg_held_up(&msg->rails[index], NULL, PTR_ERR(route));
	else
		udlink_msg_send_by(msg, index, route, size);
}

static void udlink_msg_transmit(struct udlink_reliable *reliable, u32 index,
				const struct udlink_wire_rail *to, void **kept, u32 size)
{
	struct udlink_msg_route *known = kept ? *kept : NULL;

	if (likely(known))
		udlink_msg_send_by(udlink_msg_carried(reliable), index, &known->route, size);
	else
		udlink_msg_transmit_anew(udlink_msg_carried(reliable), index, to, kept, size);
}

static u32 udlink_msg_resize(struct udlink_reliable *reliable, u32 index, u32 depth)
{
	return udlink_qp_resize(udlink_msg_carried(reliable)->ep->rails[index]->qp, depth);
}

const struct udlink_carrier_ops udlink_msg_carrier_ops = {
	.packet = udlink_msg_packet,
	.transmit = udlink_msg_transmit,
	.forget = udlink_msg_forget,
	.resize = udlink_msg_resize,
	.is_local = udlink_msg_is_local,
};

static void udlink_msg_sent(struct udlink_rail *rail, struct udlink_packet *packet,
			    const struct udlink_send_result *result)
{
	struct udlink_msg_rail *own = packet->owner;

	own->parked--;
}

static void udlink_msg_room(struct udlink_rail *rail)
{
	struct udlink_msg_service *msg = udlink_rail_ep(rail)->service;

	if (!list_empty(&msg->transfer.reliable.turns))
		udlink_ep_want_progress(msg->ep);
}

static __always_inline void udlink_msg_take_packet(struct udlink_rail *rail, const struct udlink_source *from,
						   const void *data, u32 len)
{
	struct udlink_msg_service *msg = udlink_msg_enter(udlink_rail_ep(rail));

	udlink_msg_describe(&msg->source, from->family, from->gid, from->lid, from->qpn);
	udlink_transfer_receive(&msg->transfer, rail->index, &msg->source, data, len);
	udlink_msg_leave(msg);
}

static noinline void udlink_msg_take_marked(struct udlink_rail *rail, const struct udlink_source *from,
					    const void *data, u32 len)
{
	struct udlink_msg_service *msg = udlink_rail_ep(rail)->service;

	udlink_reliable_marked(&msg->transfer.reliable, rail->index, data, len);
	udlink_msg_take_packet(rail, from, data, len);
}

static void udlink_msg_receive(struct udlink_rail *rail, const struct udlink_source *from,
			       const void *data, u32 len)
{
	if (unlikely(udlink_source_marked(from)))
		udlink_msg_take_marked(rail, from, data, len);
	else
		udlink_msg_take_packet(rail, from, data, len);
}

static const struct udlink_qp_ops udlink_msg_qp_ops = {
	.receive = udlink_msg_receive,
	.sent = udlink_msg_sent,
	.room = udlink_msg_room,
};

int udlink_msg_rails_open(struct udlink_msg_service *msg)
{
	struct udlink_ep *ep = msg->ep;
	const struct udlink_qp_attr attr = {
		.ops = &udlink_msg_qp_ops,
		.qkey = UDLINK_WIRE_QKEY,
		.rx_depth = ep->limits.rx_depth,
		.rx_most = UDLINK_RX_MOST,
		.packet_size = UDLINK_MAX_MTU,
		.sparse = true,
	};
	struct udlink_rail *rail;
	unsigned int i;
	int err;

	for (i = 0; i < ep->nr_rails; i++) {
		rail = ep->rails[i];
		err = udlink_qp_create(rail, &attr);
		if (err)
			return err;
		/* A rail with no GID yet must still look sound in a HELLO. */
		udlink_msg_describe_own(msg, rail, NULL, 0);
		udlink_reliable_add_rail(&msg->transfer.reliable, rail->qp->attr.rx_depth, &rail->tally);
		msg->rails[i].tally = &rail->tally;
		msg->channels.rc.tallies[i] = &rail->tally;
		if (READ_ONCE(rail->port->has_rc))
			msg->channels.rc.rails |= BIT(i);
	}
	msg->transfer.reliable.has_rc = msg->channels.rc.rails;
	udlink_msg_rails_refresh(msg);
	return 0;
}
