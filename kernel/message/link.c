// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The protocol's rails on the endpoint's: their addresses, state and packets. */
#include "message/internal.h"

/* Past this, a packet that would have to wait for its address handle is lost instead. */
#define UDLINK_MAX_PARKED	1024

static const u8 no_gid[sizeof(union ib_gid)];

static void udlink_link_describe(const struct udlink_rail *rail, const u8 *gid, u16 lid, u32 qpn,
				 struct udlink_wire_rail *wire)
{
	*wire = (struct udlink_wire_rail) { .qpn = cpu_to_be32(qpn), .lid = cpu_to_be16(lid) };
	memcpy(wire->gid, gid, sizeof(wire->gid));
	if (!rail->port->roce)
		wire->link = UDLINK_WIRE_INFINIBAND;
	else if (udlink_gid_is_ipv4(gid))
		wire->link = UDLINK_WIRE_ROCE_IPV4;
	else
		wire->link = UDLINK_WIRE_ROCE_IPV6;
}

/* Peers know a RoCE rail by its GID, so once they may have it we use that one or none. */
static const struct ib_gid_attr *udlink_link_gid(struct udlink_msg_service *msg,
						 struct udlink_rail *rail)
{
	struct udlink_msg_link *link = &msg->links[rail->index];
	struct udlink_port *port = rail->port;
	union ib_gid gid;

	if (port->roce && msg->published && link->has_gid) {
		memcpy(gid.raw, link->address.gid, sizeof(gid.raw));
		return rdma_find_gid_by_port(port->ibdev, &gid, link->gid_type, port->num, NULL);
	}
	if (rail->gid_index >= 0)
		return udlink_gid_at(port, rail->gid_index);
	return udlink_gid_most_routable(port, rail->net);
}

/* Returns whether the rail has an address. */
static bool udlink_link_locate(struct udlink_msg_service *msg, struct udlink_rail *rail)
{
	struct udlink_msg_link *link = &msg->links[rail->index];
	const struct ib_gid_attr *gid = udlink_link_gid(msg, rail);
	u16 lid = rail->port->roce ? 0 : READ_ONCE(rail->port->lid);

	if (IS_ERR(gid))
		return false;

	udlink_link_describe(rail, gid->gid.raw, lid, rail->qp->ibqp->qp_num, &link->address);
	link->gid_type = gid->gid_type;
	link->gid_index = gid->index;
	link->has_gid = true;
	rdma_put_gid_attr(gid);
	return true;
}

static void udlink_links_choose_mtu(struct udlink_msg_service *msg)
{
	struct udlink_proto_config config = msg->proto.config;
	struct udlink_ep *ep = msg->ep;
	unsigned int i;

	config.mtu = UDLINK_MAX_MTU;
	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached)
			config.mtu = clamp_t(u32, udlink_rail_mtu(ep->rails[i]),
					     UDLINK_WIRE_MIN_MTU, config.mtu);
	udlink_proto_configure(&msg->proto, &config);
}

/* Brings the protocol up to date with every port. */
void udlink_links_refresh(struct udlink_msg_service *msg)
{
	struct udlink_rail *rail;
	unsigned int i;
	bool up;

	if (!msg->published)
		udlink_links_choose_mtu(msg);

	for (i = 0; i < msg->ep->nr_rails; i++) {
		rail = msg->ep->rails[i];
		up = rail->attached && udlink_link_locate(msg, rail) && udlink_rail_active(rail) &&
		     rail->pkey_index >= 0 && udlink_rail_mtu(rail) >= msg->proto.config.mtu;
		udlink_proto_set_rail(&msg->proto, i, &msg->links[i].address, up);
	}
}

/*
 * Others are about to learn our GIDs and MTU, which then stay as they are. An
 * endpoint that is cut off and has no peer to lose may take new ones.
 */
void udlink_links_publish(struct udlink_msg_service *msg)
{
	if (msg->published && (msg->proto.rails[0].up || msg->proto.live_count))
		return;
	msg->published = false;
	udlink_links_refresh(msg);
	msg->published = true;
}

void udlink_link_detach(struct udlink_rail *rail, int error)
{
	struct udlink_msg_service *msg = udlink_rail_ep(rail)->service;
	struct udlink_msg_link *link;

	if (!msg || !msg->has_proto)
		return;
	link = &msg->links[rail->index];
	udlink_proto_set_rail(&msg->proto, rail->index, &link->address, false);
	udlink_rc_tidy(msg);
	if (link->packet)
		udlink_packet_put(link->packet);
	link->packet = NULL;
}

void *udlink_host_packet(struct udlink_proto *proto, u32 rail)
{
	struct udlink_msg_service *msg = udlink_msg_of(proto);
	struct udlink_qp *qp = msg->ep->rails[rail]->qp;
	struct udlink_msg_link *link = &msg->links[rail];

	if (!udlink_qp_room(qp))
		return NULL;
	if (!link->packet)
		link->packet = udlink_packet_get(qp);
	if (likely(link->packet))
		return link->packet->data;
	msg->starved = true;
	return NULL;
}

void udlink_link_route(const struct udlink_msg_service *msg, const struct udlink_rail *rail,
		       const struct udlink_wire_rail *to, struct udlink_addr *addr)
{
	const struct udlink_msg_link *link = &msg->links[rail->index];
	const size_t prefix = sizeof_field(union ib_gid, global.subnet_prefix);

	*addr = (struct udlink_addr) {
		.qpn = be32_to_cpu(to->qpn),
		.lid = be16_to_cpu(to->lid),
		.sl = msg->sl,
	};
	if (!rail->port->roce &&
	    (!memchr_inv(to->gid, 0, prefix) || !memcmp(to->gid, link->address.gid, prefix)))
		return;

	addr->flags = UDLINK_ADDR_GRH | UDLINK_ADDR_GID_INDEX;
	addr->gid_index = link->gid_index;
	addr->traffic_class = msg->traffic_class;
	memcpy(addr->gid, to->gid, sizeof(addr->gid));
}

/* A packet that cannot be sent is one more loss to the protocol. */
void udlink_host_transmit(struct udlink_proto *proto, u32 index, const struct udlink_wire_rail *to,
			  u32 size)
{
	struct udlink_msg_service *msg = udlink_msg_of(proto);
	struct udlink_rail *rail = msg->ep->rails[index];
	struct udlink_msg_link *link = &msg->links[index];
	struct udlink_packet *packet = link->packet;
	struct udlink_route *route;
	struct udlink_addr addr;

	udlink_link_route(msg, rail, to, &addr);
	route = udlink_qp_route(rail->qp, &addr);
	if (IS_ERR(route))
		goto lost;

	link->packet = NULL;
	packet->len = size;
	packet->urgent = proto->closing;
	if (unlikely(udlink_packet_send(packet, route)))
		goto lost;
	if (likely(packet->state != UDLINK_PACKET_PARKED))
		return;

	if (link->parked < UDLINK_MAX_PARKED) {
		link->parked++;
		packet->owner = link;
		return;
	}
	udlink_packet_cancel(packet);
lost:
	udlink_count(&rail->tally, UDLINK_C_TX_ERRORS);
}

static void udlink_link_sent(struct udlink_rail *rail, struct udlink_packet *packet,
			     const struct udlink_send_result *result)
{
	struct udlink_msg_link *link = packet->owner;

	link->parked--;
}

static void udlink_link_receive(struct udlink_rail *rail, const struct udlink_source *from,
				const void *data, u32 len)
{
	struct udlink_ep *ep = udlink_rail_ep(rail);
	struct udlink_msg_service *msg = ep->service;
	struct udlink_wire_rail source;

	udlink_ep_want_progress(ep);
	udlink_link_describe(rail, from->gid ?: no_gid, from->lid, from->qpn, &source);
	udlink_proto_receive(&msg->proto, ep->now, rail->index, &source, data, len);
}

static void udlink_link_room(struct udlink_rail *rail)
{
	udlink_ep_want_progress(udlink_rail_ep(rail));
}

static const struct udlink_qp_ops udlink_link_ops = {
	.room = udlink_link_room,
	.receive = udlink_link_receive,
	.sent = udlink_link_sent,
};

int udlink_links_open(struct udlink_msg_service *msg)
{
	struct udlink_ep *ep = msg->ep;
	const struct udlink_qp_attr attr = {
		.ops = &udlink_link_ops,
		.qkey = UDLINK_WIRE_QKEY,
		.rx_depth = ep->limits.rx_depth,
		.packet_size = UDLINK_MAX_MTU,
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
		udlink_link_describe(rail, no_gid, 0, rail->qp->ibqp->qp_num,
				     &msg->links[i].address);
		udlink_proto_add_rail(&msg->proto, rail->qp->attr.rx_depth,
				      udlink_rc_supported(rail->port));
	}
	udlink_links_refresh(msg);
	return 0;
}
