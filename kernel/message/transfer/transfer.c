// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's messages as a whole: their start, their progress and their end. */
#include "message/transfer/transfer.h"

#define UDLINK_KEPT_OBJECTS	1024
#define UDLINK_KEPT_BYTES	SZ_256K

/* The allocator rounds up to a power of two, and there may be millions of each. */
#ifndef __CHECKER__	/* sparse gives each bool bit-field a byte */
static_assert(sizeof(struct udlink_stream) <= 512);
static_assert(sizeof(struct udlink_outgoing) <= 256);
static_assert(sizeof(struct udlink_incoming) <= 256);
#endif
static_assert(sizeof(struct udlink_segment) <= sizeof(struct udlink_control));
static_assert(sizeof(struct udlink_handler_queue) <= sizeof(struct udlink_control));
static_assert(UDLINK_WIRE_TINY << UDLINK_PAYLOAD_SIZES == UDLINK_WIRE_MAX_EAGER);

static void udlink_transfer_keep(struct udlink_transfer *transfer, struct udlink_freelist *list,
				 u32 size, u32 bytes)
{
	udlink_freelist_init(list, transfer->reliable.account, size,
			     min_t(u32, UDLINK_KEPT_OBJECTS, bytes / size));
}

static void udlink_transfer_employ(struct udlink_transfer *transfer, struct udlink_mover *mover)
{
	mover->user = &udlink_stream_mover_ops;
	mover->owner = transfer;
	mover->now = &transfer->reliable.now;
}

void udlink_transfer_add_local(struct udlink_transfer *transfer, struct udlink_mover *mover, u32 depth)
{
	transfer->local_mover = mover;
	udlink_transfer_employ(transfer, mover);
	udlink_reliable_add_local_rail(&transfer->reliable, depth);
}

int udlink_transfer_init(struct udlink_transfer *transfer)
{
	struct udlink_reliable *reliable = &transfer->reliable;
	u32 i, size;

	reliable->ops = &udlink_stream_ops;
	udlink_transfer_employ(transfer, transfer->mover);
	INIT_LIST_HEAD(&transfer->parked);
	INIT_LIST_HEAD(&transfer->drains);
	INIT_LIST_HEAD(&transfer->retries);
	INIT_LIST_HEAD(&transfer->handlers);
	INIT_LIST_HEAD(&transfer->exposed);
	INIT_LIST_HEAD(&transfer->due_requests);
	INIT_LIST_HEAD(&transfer->lavished);
	INIT_LIST_HEAD(&transfer->starved);

	udlink_transfer_keep(transfer, &transfer->free_frames, sizeof(struct udlink_control),
			     UDLINK_KEPT_BYTES);
	udlink_transfer_keep(transfer, &transfer->free_outgoing, sizeof(struct udlink_outgoing),
			     UDLINK_KEPT_BYTES);
	udlink_transfer_keep(transfer, &transfer->free_incoming, sizeof(struct udlink_incoming),
			     UDLINK_KEPT_BYTES);
	udlink_transfer_keep(transfer, &transfer->free_requests, sizeof(struct udlink_request),
			     UDLINK_KEPT_BYTES);
	for (i = 0; i < UDLINK_PAYLOAD_SIZES; i++) {
		size = 2 * UDLINK_WIRE_TINY << i;
		/* The longest short messages can fill a window each way. */
		udlink_transfer_keep(transfer, &transfer->free_payloads[i], size,
				     size == UDLINK_WIRE_SHORT ? 2 * UDLINK_WIRE_SPAN * size :
								 UDLINK_KEPT_BYTES);
	}

	return udlink_reliable_init(reliable) ?:
	       udlink_match_init(&transfer->match, reliable->account, reliable->secret) ?:
	       udlink_table_init(&transfer->keys, reliable->account, reliable->secret) ?:
	       udlink_table_init(&transfer->outgoing, reliable->account, reliable->secret) ?:
	       udlink_table_init(&transfer->incoming, reliable->account, reliable->secret);
}

static void udlink_transfer_trim(struct udlink_transfer *transfer)
{
	u32 i;

	udlink_freelist_empty(&transfer->free_frames);
	udlink_freelist_empty(&transfer->free_outgoing);
	udlink_freelist_empty(&transfer->free_incoming);
	udlink_freelist_empty(&transfer->free_requests);
	for (i = 0; i < UDLINK_PAYLOAD_SIZES; i++)
		udlink_freelist_empty(&transfer->free_payloads[i]);
}

void udlink_transfer_destroy(struct udlink_transfer *transfer)
{
	udlink_reliable_destroy(&transfer->reliable);
	udlink_table_destroy(&transfer->keys);
	udlink_table_destroy(&transfer->incoming);
	udlink_table_destroy(&transfer->outgoing);
	udlink_match_destroy(&transfer->match);
	udlink_transfer_trim(transfer);
}

/* A request that is not moving has its own use for its buffers. */
void udlink_transfer_resume(struct udlink_buffer *buffer)
{
	struct udlink_incoming *in;
	struct udlink_send *send;

	if (buffer->writable) {
		in = container_of(buffer, struct udlink_receive, buffer)->message;
		if (in->state == UDLINK_INCOMING_DONE)
			udlink_request_wake(in->request);
		else
			udlink_delivery_advance(in);
		return;
	}
	send = container_of(buffer, struct udlink_send, buffer);
	if (send->out && send->out->send)
		udlink_outgoing_resume(send->out);
	else
		udlink_request_wake(container_of(send, struct udlink_request, send));
}

u64 udlink_transfer_progress(struct udlink_transfer *transfer)
{
	struct udlink_reliable *reliable = &transfer->reliable;
	u64 deadline;

	/* What is kept for one size must not starve another. */
	if (unlikely(!udlink_account_room(reliable->account)))
		udlink_transfer_trim(transfer);
	udlink_reliable_expire(reliable);
	/* Before the movers, which a request may set going; and after, for those that they finish. */
	if (!list_empty(&transfer->due_requests))
		udlink_requests_serve(transfer);
	deadline = transfer->mover->ops->progress(transfer->mover);
	if (transfer->local_mover)
		deadline = min(deadline, transfer->local_mover->ops->progress(transfer->local_mover));
	transfer->mover_due = false;
	if (!list_empty(&transfer->retries))
		udlink_delivery_retry(transfer);
	if (!list_empty(&transfer->due_requests))
		udlink_requests_serve(transfer);
	udlink_credit_feed(transfer);

	deadline = min(deadline, udlink_reliable_progress(reliable));
	if (!list_empty(&transfer->starved))
		deadline = min(deadline, transfer->feed_at);
	if (unlikely(transfer->mover_due || !list_empty(&transfer->retries) ||
		     !list_empty(&transfer->due_requests)))
		deadline = min_t(u64, deadline, reliable->now + UDLINK_RETRY_DELAY);
	return deadline;
}

void udlink_transfer_close(struct udlink_transfer *transfer, int error)
{
	struct udlink_receive *receive;
	struct udlink_posted *posted;
	struct udlink_peer *peer;
	u32 slot;

	if (transfer->reliable.closing)
		return;
	while ((posted = udlink_match_any_posted(&transfer->match))) {
		receive = container_of(posted, struct udlink_receive, posted);
		udlink_receive_unpost(transfer, receive);
		transfer->ops->received(receive, NULL, NULL, error);
		cond_resched();
	}

	udlink_reliable_close(&transfer->reliable);
	udlink_for_each_peer(peer, slot, &transfer->reliable)
		udlink_stream_close(udlink_stream_of(peer), error);
	while (!list_empty(&transfer->exposed)) {
		udlink_exposed_remove(transfer, list_first_entry(&transfer->exposed,
								 struct udlink_exposed, node));
		cond_resched();
	}
}

void udlink_transfer_abandon(struct udlink_transfer *transfer, int error)
{
	udlink_reliable_abandon(&transfer->reliable, error);
}
