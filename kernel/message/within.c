// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Messages within the node. A short one goes straight into its receiver's queues if that
 * endpoint's lock is free. All else is the usual protocol, with the inbox for a wire.
 */
#include <linux/slab.h>

#include "compat/compat.h"
#include "message/message.h"

/* Only a peer with this QP number is the endpoint that the address was made for. */
bool udlink_msg_is_local(struct udlink_reliable *reliable, const struct udlink_peer *peer)
{
	struct udlink_msg_service *msg = udlink_msg_carried(reliable);
	struct udlink_inbox *inbox;
	bool local;

	inbox = msg->inbox ? udlink_inbox_get(msg->inbox, peer->by_incarnation.key) : NULL;
	if (!inbox)
		return false;
	local = inbox->qpn == peer->address.qpn;
	udlink_inbox_put(inbox);
	return local;
}

/* A packet that finds no inbox or no room is lost, as on the wire. */
void udlink_msg_post_locally(struct udlink_msg_service *msg, u32 size)
{
	const struct udlink_wire_header *header = msg->local_packet;
	struct udlink_inbox *inbox = udlink_inbox_get(msg->inbox, be64_to_cpu(header->to));
	bool posted = inbox && udlink_inbox_post(inbox, &msg->rails[0].address, header, size);

	udlink_count(udlink_ep_tally(msg->ep), posted ? UDLINK_C_LOCAL_PACKETS : UDLINK_C_TX_ERRORS);
	if (posted)
		udlink_ep_knock(inbox->owner);
	if (inbox)
		udlink_inbox_put(inbox);
}

void udlink_msg_collect(struct udlink_msg_service *msg)
{
	struct udlink_local_packet *packet, *next;

	llist_for_each_entry_safe(packet, next, udlink_inbox_take(msg->inbox), node) {
		udlink_transfer_receive(&msg->transfer, UDLINK_LOCAL_RAIL, &packet->source,
					packet->data, packet->size);
		udlink_inbox_free_packet(msg->inbox, packet);
		cond_resched();
	}
}

static bool udlink_msg_visit(struct udlink_ep *host, struct udlink_stream *stream,
			     const struct udlink_envelope *envelope, const void *data)
{
	struct udlink_msg_service *msg;
	struct mem_cgroup *previous;
	bool delivered;

	if (!udlink_ep_begin_visit(host, stream->peer.reliable->now))
		return false;
	previous = set_active_memcg(host->account.memcg);
	msg = udlink_msg_enter(host);
	msg->memory.visited = true;
	delivered = udlink_send_direct(stream, &msg->transfer, envelope, data);
	msg->memory.visited = false;
	udlink_msg_leave(msg);
	set_active_memcg(previous);
	udlink_ep_end_visit(host);
	return delivered;
}

bool udlink_msg_send_locally(struct udlink_msg_service *msg, struct udlink_stream *stream,
			     struct udlink_envelope envelope, const void *data)
{
	struct udlink_inbox *inbox;
	bool delivered;

	if (!udlink_stream_settled(stream))
		return false;
	inbox = udlink_inbox_get(msg->inbox, stream->peer.by_incarnation.key);
	if (!inbox)
		return false;
	delivered = inbox != msg->inbox && udlink_msg_visit(inbox->owner, stream, &envelope, data);
	udlink_inbox_put(inbox);
	return delivered;
}

/* The endpoint is in the partition of its first rail that is left, and of none without one. */
void udlink_msg_inbox_refresh(struct udlink_msg_service *msg)
{
	struct udlink_rail **rail = msg->ep->rails;
	u16 pkey = 0;

	if (!msg->inbox)
		return;
	while (*rail && !(*rail)->attached)
		rail++;
	if (*rail && (*rail)->pkey_index >= 0)
		ib_get_cached_pkey((*rail)->port->ibdev, (*rail)->port->num, (*rail)->pkey_index, &pkey);
	WRITE_ONCE(msg->inbox->pkey, pkey);
}

static void udlink_msg_nudge_owner(struct udlink_inbox *inbox)
{
	udlink_ep_nudge(inbox->owner);
}

int udlink_msg_inbox_open(struct udlink_msg_service *msg)
{
	struct udlink_ep *ep = msg->ep;
	struct udlink_inbox *inbox;

	msg->local_packet = udlink_account_alloc(&ep->account, UDLINK_WIRE_MAX_MTU);
	inbox = msg->local_packet ? kmalloc(sizeof(*inbox), GFP_KERNEL_ACCOUNT) : NULL;
	if (!inbox)
		return -ENOMEM;

	*inbox = (struct udlink_inbox) {
		.owner = ep,
		.incarnation = msg->transfer.reliable.incarnation,
		.net = ep->net,
		.account = &ep->account,
		.mm = ep->mm,
		.qpn = msg->rails[0].address.qpn,
	};
	msg->inbox = inbox;
	udlink_msg_inbox_refresh(msg);
	udlink_copier_init(&msg->copier, inbox, udlink_ep_tally(ep), udlink_msg_nudge_owner);
	udlink_transfer_add_local(&msg->transfer, &msg->copier.mover, UDLINK_INBOX_DEPTH);
	udlink_inbox_open(inbox);
	return 0;
}

void udlink_msg_inbox_destroy(struct udlink_msg_service *msg)
{
	if (msg->inbox)
		udlink_inbox_destroy(msg->inbox);
	udlink_account_free(&msg->ep->account, msg->local_packet, UDLINK_WIRE_MAX_MTU);
}
