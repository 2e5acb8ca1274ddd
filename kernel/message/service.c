// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A message endpoint's life, and its progress. */
#include <linux/random.h>

#include "message/message.h"

static_assert(UDLINK_WIRE_RAILS == UDLINK_MAX_RAILS);
static_assert(UDLINK_WIRE_MAX_MTU == UDLINK_MAX_MTU);
static_assert(UDLINK_WIRE_TINY == UDLINK_INLINE_MAX);
static_assert(UDLINK_WIRE_SHORT == UDLINK_MSG_SLOT_MAX);
static_assert(UDLINK_WIRE_HANDLERS == UDLINK_MSG_MAX_HANDLERS);

static struct udlink_ep *udlink_memory_ep(struct udlink_memory *memory)
{
	return container_of(memory, struct udlink_msg_service, memory)->ep;
}

static void udlink_msg_paged(struct udlink_memory *memory)
{
	udlink_ep_kick(udlink_memory_ep(memory));
}

static void udlink_msg_borrowed(struct udlink_memory *memory)
{
	udlink_ep_want_end_round(udlink_memory_ep(memory));
}

static const struct udlink_memory_ops udlink_msg_memory_ops = {
	.paged = udlink_msg_paged,
	.borrowed = udlink_msg_borrowed,
};

static void udlink_msg_end_round(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;

	udlink_memory_leave(&msg->memory);
}

static int udlink_msg_open(struct udlink_ep *ep, const struct udlink_setup *setup)
{
	struct udlink_msg_service *msg = udlink_account_zalloc(&ep->account, sizeof(*msg));
	struct udlink_reliable *reliable;
	int err;

	if (!msg)
		return -ENOMEM;
	ep->service = msg;
	msg->ep = ep;
	msg->sl = setup->sl;
	msg->traffic_class = setup->traffic_class;

	msg->memory = (struct udlink_memory) {
		.ops = &udlink_msg_memory_ops,
		.lock = &ep->lock,
		.mm = ep->mm,
		.account = &ep->account,
		.tally = udlink_ep_tally(ep),
		.id = ep->id,
	};
	udlink_memory_init(&msg->memory);

	msg->channels.rails = ep->rails;
	msg->channels.address = udlink_msg_rail_address;
	msg->channels.rc.account = &ep->account;
	msg->channels.rc.calm = UDLINK_RC_CALM;
	udlink_rc_host_init(&msg->channels);
	udlink_rc_init(&msg->channels.rc);

	reliable = &msg->transfer.reliable;
	reliable->carrier = &udlink_msg_carrier_ops;
	reliable->account = &ep->account;
	reliable->tally = udlink_ep_tally(ep);
	reliable->incarnation = get_random_u64();
	reliable->secret = get_random_u64();
	reliable->timeout = UDLINK_TRANSFER_TIMEOUT;
	msg->transfer.ops = &udlink_msg_transfer_ops;
	msg->transfer.mover = &msg->channels.rc.mover;
	msg->transfer.memory = &msg->memory;
	msg->transfer.straight = true;
	msg->transfer.budget = UDLINK_TRANSFER_BUDGET;
	msg->transfer.eager_limit = UDLINK_TRANSFER_EAGER_LIMIT;

	err = udlink_transfer_init(&msg->transfer) ?: udlink_msg_rails_open(msg);
	if (!err && !(setup->flags & UDLINK_SETUP_NO_LOCAL))
		err = udlink_msg_inbox_open(msg);
	ep->account.tally = udlink_ep_tally(ep);
	return err;
}

/* Lets the operations go on whose pages the pager has brought in. */
static void udlink_msg_resume(struct udlink_msg_service *msg)
{
	struct udlink_buffer *buffer;

	while ((buffer = udlink_pager_next(&msg->memory.pager)))
		udlink_transfer_resume(buffer);
}

/* Accepted sends are out of the ring's count, so near max_sends the library must ask. */
static bool udlink_msg_crowded(const struct udlink_msg_service *msg)
{
	const struct udlink_ep *ep = msg->ep;
	u32 waiting = msg->transfer.accepted_waiting;

	return waiting &&
	       waiting + ep->held[UDLINK_KIND_SEND] + ep->limits.sq_entries >= ep->limits.max_sends;
}

static u64 udlink_msg_progress(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = udlink_msg_enter(ep);
	struct udlink_transfer *transfer = &msg->transfer;
	u64 deadline;

	if (msg->inbox && !llist_empty(&msg->inbox->packets))
		udlink_msg_collect(msg);
	udlink_msg_resume(msg);
	/* Before, so that their grants leave now; and after, for what a failure let go. */
	if (!list_empty(&transfer->handlers))
		udlink_msg_deliver_handlers(msg);
	deadline = udlink_transfer_progress(transfer);
	if (!list_empty(&transfer->handlers) && udlink_msg_deliver_handlers(msg))
		deadline = min_t(u64, deadline, ep->now + UDLINK_RETRY_DELAY);

	udlink_ep_set_tight(ep, udlink_msg_crowded(msg));
	udlink_msg_leave(msg);
	return min(deadline, udlink_pager_watch(&msg->memory, ep->now));
}

static void udlink_msg_rail_events(struct udlink_rail *rail, unsigned long events)
{
	struct udlink_msg_service *msg = udlink_msg_enter(udlink_rail_ep(rail));

	udlink_msg_rails_refresh(msg);
	udlink_msg_leave(msg);
}

static void udlink_msg_close(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = udlink_msg_enter(ep);

	/* The node had no memory for the ring's last entries, and any of them may be a message. */
	if (ep->stall == -ENOMEM)
		udlink_count_add(udlink_ep_tally(ep), UDLINK_C_MESSAGES_LOST,
				 min(READ_ONCE(ep->rings.shared->sq_tail) - ep->rings.sq_head,
				     ep->limits.sq_entries));
	udlink_transfer_close(&msg->transfer, -ESHUTDOWN);
	udlink_msg_leave(msg);
}

static enum udlink_linger udlink_msg_linger(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;

	if (msg->transfer.unsafe)
		return UDLINK_LINGER_MESSAGES;
	return udlink_transfer_closed(&msg->transfer) ? UDLINK_LINGER_NO : UDLINK_LINGER_GOODBYE;
}

static void udlink_msg_stop(struct udlink_ep *ep, int error)
{
	struct udlink_msg_service *msg = udlink_msg_enter(ep);

	udlink_transfer_close(&msg->transfer, error);
	udlink_transfer_abandon(&msg->transfer, error);
	udlink_msg_inbox_refresh(msg);
}

static void udlink_msg_free(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;

	udlink_msg_inbox_destroy(msg);
	udlink_memory_destroy(&msg->memory);
	udlink_transfer_destroy(&msg->transfer);
	udlink_rc_host_destroy(&msg->channels);
	udlink_account_free(&ep->account, msg, sizeof(*msg));
}

const struct udlink_service_ops udlink_message_service = {
	.id = UDLINK_SERVICE_MESSAGE,
	.name = "message",
	.routes_itself = true,
	.defaults = {
		.sq_entries = 128,
		.cq_entries = 256,
		.max_sends = UDLINK_MAX_OPS,
		.max_recvs = UDLINK_MAX_OPS,
		.rx_depth = 256,
	},
	.slot_size = UDLINK_MSG_SLOT_MAX,
	.op_size = sizeof(struct udlink_msg_op),
	.opdefs = udlink_msg_opdefs,
	.nr_opdefs = ARRAY_SIZE(udlink_msg_opdefs),
	.take = udlink_msg_take,
	.open = udlink_msg_open,
	.progress = udlink_msg_progress,
	.end_round = udlink_msg_end_round,
	.cancel = udlink_msg_cancel,
	.release = udlink_msg_handler_release,
	.rail_events = udlink_msg_rail_events,
	.rail_detach = udlink_msg_rail_detach,
	.close = udlink_msg_close,
	.linger = udlink_msg_linger,
	.stop = udlink_msg_stop,
	.free = udlink_msg_free,
	.ioctl = udlink_msg_ioctl,
};
