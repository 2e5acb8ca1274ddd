// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The program on a node, and the message service's glue. They tell the ledger all. */
#include "sim.h"

static struct node *sender_of(const struct udlink_stream *stream)
{
	u32 index = stream->peer.by_incarnation.key;

	CHECK(index < world.node_count);
	return world.nodes[index];
}

static struct operation operation_on(struct node *node)
{
	return (struct operation){ .node = node, .status = PENDING, .bad_from = U64_MAX };
}

static void record(u64 what, int status)
{
	world.history = digest(digest(digest(world.history, world.now), what), status);
}

static void operation_complete(struct operation *op, int status, u64 *pending)
{
	CHECK(op->status == PENDING && status <= 0 && !op->pins);
	op->status = status;
	--*pending;
}

struct message *message_create(struct node *from, struct node *to, u64 tag, u64 length)
{
	struct message *message = world_alloc(sizeof(*message));

	message->op = operation_on(from);
	message->to = to;
	message->envelope = (struct udlink_envelope){ .tag = tag, .length = length };
	message->send.buffer.length = length;
	ledger_enter(message);
	return message;
}

static void program_sent(struct udlink_send *send, int status)
{
	struct message *message = container_of(send, struct message, send);

	operation_complete(&message->op, status, &world.pending_sends);
	record(message->envelope.immediate, status);
	ledger_send_ended(message, status);
}

static void program_failed(const struct udlink_outgoing *out, int status)
{
	struct message *message = world.messages[out->user_data];

	CHECK(message->silent && !message->op.status && status < 0);
	ledger_send_ended(message, status);
}

static void program_lost(struct udlink_stream *stream, int status)
{
	if (!world.lawless)
		ledger_loss_event(node_of(stream->peer.reliable), sender_of(stream), status);
}

/* Return: 0 if the call takes the message. */
static int message_submit(struct message *message, struct udlink_stream *stream)
{
	const struct udlink_envelope *envelope = &message->envelope;
	bool plain = envelope->length <= UDLINK_WIRE_SHORT && !message->await_ack &&
		     !(envelope->flags & UDLINK_ENVELOPE_ANSWERED);
	u64 user_data = (u32)envelope->immediate;
	struct udlink_outgoing *out;
	int err = udlink_stream_admit(stream);

	if (err)
		return err;
	if (!udlink_account_room(&message->op.node->account) && !udlink_stream_modest(stream))
		return -EAGAIN;

	message->silent &= plain;
	if (plain && udlink_send_straight(udlink_transfer_of(stream), stream, *envelope,
					  message_bytes(message, 0), user_data, message->silent,
					  message->more)) {
		ledger_sent(message);
		program_sent(&message->send, 0);
		return 0;
	}

	out = udlink_outgoing_alloc(stream, envelope);
	if (!out)
		return -ENOMEM;
	if (out->data)
		memcpy(out->data, message_bytes(message, 0), envelope->length);
	out->send = message->silent ? NULL : &message->send;
	out->silent = message->silent;
	out->user_data = user_data;
	out->await_ack = message->await_ack;
	message->send.out = out;
	ledger_sent(message);
	udlink_outgoing_start(out);
	if (message->silent)
		program_sent(&message->send, 0);
	return 0;
}

/* A message that the call refuses has its status at once: -EAGAIN or -ENOMEM if it may wait. */
struct message *message_send(struct message *message)
{
	struct node *node = message->op.node;
	struct udlink_stream *stream = node_stream(node, message->to);
	int err;

	node_enter(node);
	world.pending_sends++;
	err = stream ? message_submit(message, stream) : -ENOMEM;
	if (err)
		program_sent(&message->send, err);
	node_leave(node);
	return message;
}

struct message *send_tagged(struct node *from, struct node *to, u64 tag, u64 length)
{
	return message_send(message_create(from, to, tag, length));
}

void message_cancel(struct message *message)
{
	if (message->op.status != PENDING)
		return;
	node_enter(message->op.node);
	message->cancelled = true;
	udlink_outgoing_cancel(message->send.out);
	node_leave(message->op.node);
}

struct receive *receive_create(struct node *node, struct node *source, u64 tag, u64 capacity)
{
	struct receive *receive = world_alloc(sizeof(*receive));

	receive->op = operation_on(node);
	receive->source = source;
	receive->tag = tag;
	receive->unwritten = U64_MAX;
	receive->inner.buffer.length = capacity;
	receive->inner.buffer.writable = true;
	INIT_LIST_HEAD(&receive->queue);
	return receive;
}

/* Return: false if its source cannot be added. */
static bool receive_prepare(struct receive *receive)
{
	struct udlink_stream *source = NULL;

	if (receive->source) {
		source = node_stream(receive->op.node, receive->source);
		if (!source)
			return false;
	}
	receive->posted = ledger_moment();
	receive->inner.source = source;
	receive->inner.posted.filter = (struct udlink_filter){
		.key.tag = receive->tag,
		.key.source = source ? udlink_peer_slot(&source->peer) : UDLINK_MATCH_ANY,
		.key.space = receive->space,
		.ignore = receive->ignore,
	};
	return true;
}

static struct message *message_named(struct node *node, const struct udlink_stream *from,
				     const struct udlink_envelope *envelope)
{
	struct message *message = ledger_find(envelope);

	CHECK(message->op.node == sender_of(from) && message->to == node);
	return message;
}

static void receive_complete(struct receive *receive, struct udlink_stream *from,
			     const struct udlink_envelope *envelope, int status)
{
	struct node *node = receive->op.node;

	operation_complete(&receive->op, status, &world.pending_receives);
	list_del_init(&receive->queue);
	if (world.lawless)
		return;
	record(envelope ? envelope->immediate : 0, status);
	CHECK(envelope || status);
	receive->from = from ? sender_of(from) : receive->source;
	if (receive->from)
		ledger_warned(receive->from, node, status);
	if (envelope) {
		receive->message = message_named(node, from, envelope);
		ledger_seen(receive->message, receive, status);
	}
}

static void program_received(struct udlink_receive *inner, struct udlink_stream *from,
			     const struct udlink_envelope *envelope, int status)
{
	struct receive *receive = container_of(inner, struct receive, inner);

	receive_complete(receive, from, envelope, status);
	if (world.lawless)
		return;
	if (status == -EFAULT)
		CHECK(receive->op.bad_from < min_t(u64, envelope->length, inner->buffer.length));
	else if (status == -ECONNABORTED)
		CHECK(receive->message->op.status < 0);
	else if (!status)
		CHECK(receive_holds(receive, receive->message));
}

static bool program_hand_over(struct udlink_receive *inner, struct udlink_stream *from,
			      const struct udlink_envelope *envelope, const void *data)
{
	struct receive *receive = container_of(inner, struct receive, inner);
	u64 length = min_t(u64, envelope->length, inner->buffer.length);

	CHECK(!inner->in_place && length <= UDLINK_WIRE_SHORT);
	if (receive->op.bad_from < length || strikes(300))
		return false;
	receive_complete(receive, from, envelope, 0);
	CHECK(world.lawless || !memcmp(data, message_bytes(receive->message, 0), length));
	return true;
}

struct receive *receive_post(struct receive *receive)
{
	struct node *node = receive->op.node;
	int err = receive_prepare(receive) ? 0 : -ENOMEM;

	world.pending_receives++;
	list_add_tail(&receive->queue, &node->posted);
	err = err ?: udlink_receive_start(node_enter(node), &receive->inner);
	if (err)
		receive_complete(receive, NULL, NULL, err);
	node_leave(node);
	return receive;
}

struct receive *post_tagged(struct node *node, struct node *source, u64 tag, u64 capacity)
{
	return receive_post(receive_create(node, source, tag, capacity));
}

/* Return: false if it has matched. */
bool receive_cancel(struct receive *receive)
{
	int err = udlink_receive_cancel(node_enter(receive->op.node), &receive->inner);

	CHECK(err ? !!receive->inner.message : receive->op.status == -ECANCELED);
	node_leave(receive->op.node);
	return !err;
}

static struct udlink_incoming *receive_probe(struct receive *receive)
{
	if (!receive_prepare(receive))
		return NULL;
	return udlink_receive_probe(node_enter(receive->op.node), &receive->inner.posted.filter);
}

/* Probe with the receive's filter, then claim what is found and take it. */
void receive_claim(struct receive *receive, bool discard)
{
	struct udlink_incoming *in = receive_probe(receive);
	struct node *node = receive->op.node;
	u32 claim;
	int err;

	if (!in)
		return;
	err = udlink_incoming_tell_break(in);
	if (err && !world.lawless)
		ledger_warned(sender_of(in->stream), node, err);
	claim = err ? 0 : udlink_receive_claim(in);
	if (!claim)
		return;

	CHECK(udlink_receive_probe(&node->transfer, &receive->inner.posted.filter) != in);
	CHECK(udlink_receive_claimed(&node->transfer, claim) == in);
	world.pending_receives++;
	if (discard)
		receive_complete(receive, in->stream, &in->envelope, 0);
	udlink_receive_take(in, discard ? NULL : &receive->inner);
	CHECK(!udlink_receive_claimed(&node->transfer, claim));
	node_leave(node);
}

/* Receive, with wildcards, whatever has arrived from @source or from all. Return: how many. */
u32 sweep(struct node *node, struct node *source)
{
	struct receive wildcard = { .op.node = node, .source = source, .ignore = U64_MAX };
	struct receive *receive;
	u32 count = 0;

	for (; wildcard.space < UDLINK_SPACE_HANDLER; wildcard.space++) {
		for (; receive_probe(&wildcard); count++) {
			receive = receive_create(node, source, 0, SZ_32M);
			receive->space = wildcard.space;
			receive->ignore = U64_MAX;
			receive_post(receive);
		}
	}
	return count;
}

/* A node has one drain at a time. */
void drain_start(struct node *node, struct node *to)
{
	struct udlink_stream *stream = to ? node_stream(node, to) : NULL;

	drain_end(node);
	node->drain = (struct drain){ .to = stream ? to : NULL, .status = PENDING };
	node->drain.started = ledger_moment();
	udlink_drain_start(node_enter(node), &node->drain.inner, stream);
	if (!node->drain.inner.left)
		drain_end(node);
	node_leave(node);
}

void drain_end(struct node *node)
{
	if (node->drain.status != PENDING)
		return;
	node->drain.status = udlink_drain_end(node_enter(node), &node->drain.inner);
	ledger_drained(node);
}

static void drain_wake(void *argument)
{
	struct node *node = argument;

	if (!node->drain.inner.left)
		drain_end(node);
}

static void program_drained(struct udlink_transfer *transfer)
{
	world_at(world.now, drain_wake, node_of(&transfer->reliable));
}

int drain(struct node *node, struct node *to, u64 timeout)
{
	u64 end = world.now + timeout;

	drain_start(node, to);
	while (node->drain.status == PENDING && world_step(end))
		;
	drain_end(node);
	return node->drain.status;
}

static void handler_run(struct node *node, struct udlink_incoming *in, int status)
{
	struct message *message = message_named(node, in->stream, &in->envelope);

	ledger_warned(message->op.node, node, status);
	CHECK(status || !memcmp(in->data, message_bytes(message, 0), in->envelope.length));
	record(in->envelope.immediate, status);
	ledger_seen(message, NULL, status);
}

/* What the program does in each of its node's rounds. */
void program_run(struct node *node)
{
	struct udlink_incoming *in;
	int err;

	while (!node->stopped && !node->ended && (in = udlink_handler_next(&node->transfer))) {
		err = udlink_incoming_tell_break(in);
		if (err && !world.lawless)
			ledger_warned(sender_of(in->stream), node, err);
		if (err && !in->error)
			continue;
		if (in->envelope.flags & UDLINK_ENVELOPE_WRITTEN)
			node->target.written_told += in->envelope.immediate;
		else if (!world.lawless)
			handler_run(node, in, in->error);
		udlink_incoming_free(in);
	}
}

/* One message, from its send to its arrival. */
void exchange(struct node *from, struct node *to, u64 length)
{
	struct receive *receive = post_tagged(to, NULL, U64_MAX, length);
	struct message *message = send_tagged(from, to, U64_MAX, length);

	RUN_UNTIL(receive->op.status != PENDING && message->op.status != PENDING, 600 * SECOND);
	CHECK(!receive->op.status && !message->op.status);
}

const struct udlink_transfer_ops program_ops = {
	.sent = program_sent,
	.failed = program_failed,
	.lost = program_lost,
	.received = program_received,
	.hand_over = program_hand_over,
	.accessed = access_ended,
	.drained = program_drained,
};
