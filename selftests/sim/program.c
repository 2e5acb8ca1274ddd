// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The program on a node: its operations, its memory, and the check of every
 * completion and every byte against the model.
 */
#include "sim.h"

/* A prime, so that no misplaced segment looks right. */
#define PATTERN_PERIOD	65521

static const u8 *pattern(const struct message *message, u64 offset)
{
	static u8 table[PATTERN_PERIOD + UDLINK_WIRE_MAX_EAGER];
	static bool filled;

	for (u64 i = 0; !filled && i < sizeof(table); i++)
		table[i] = (i % PATTERN_PERIOD) * (i % PATTERN_PERIOD) * 2654435761U >> 21;
	filled = true;
	return &table[(message->envelope.immediate % PATTERN_PERIOD + offset) % PATTERN_PERIOD];
}

static struct operation operation_on(struct node *node)
{
	return (struct operation){ .node = node, .status = PENDING, .bad_from = U64_MAX };
}

static void operation_complete(struct operation *op, int status, u64 *pending)
{
	CHECK(op->status == PENDING && status <= 0 && !op->pins);
	op->status = status;
	--*pending;
}

/* The immediate data tells messages apart, and seeds their bytes. */
struct message *message_create(struct node *from, struct node *to, u64 tag, u64 length)
{
	struct message *message = world_alloc(sizeof(*message));

	message->op = operation_on(from);
	message->to = to;
	message->envelope = (struct udlink_envelope){
		.tag = tag,
		.immediate = random_below(U64_MAX),
		.length = length,
	};
	INIT_LIST_HEAD(&message->handler_queue);
	return message;
}

struct message *message_send(struct message *message)
{
	struct udlink_peer *peer = node_peer(message->op.node, message->to);
	u64 length = message->envelope.length;
	struct udlink_outgoing *out;

	if (udlink_peer_error(peer)) {
		message->op.status = udlink_peer_error(peer);
		return message;
	}
	do
		out = udlink_outgoing_alloc(peer, length);
	while (!out);

	out->envelope = message->envelope;
	out->owner = message;
	out->await_ack = message->await_ack;
	out->silent = message->silent;
	if (out->data)
		memcpy(out->data, pattern(message, 0), length);
	message->out = out;
	world.pending_sends++;
	world.undelivered++;
	model_sent(message);
	udlink_outgoing_start(out);
	node_wake(message->op.node, world.now);
	return message;
}

struct message *send_tagged(struct node *from, struct node *to, u64 tag, u64 length)
{
	return message_send(message_create(from, to, tag, length));
}

static void message_deliver(struct message *message)
{
	CHECK(!message->delivered);
	message->delivered = true;
	world.undelivered--;
	world.delivered++;
}

void udlink_host_sent(struct udlink_proto *proto, void *owner, int status)
{
	struct message *message = owner;

	operation_complete(&message->op, status, &world.pending_sends);
	if (world.lawless)
		return;
	if (!status && message->envelope.flags & UDLINK_ENVELOPE_SYNC)
		CHECK(message->matched);
	if (status == -EFAULT)
		CHECK(message->op.bad_from < message->envelope.length);

	/* A send that fails before its admission must never be seen. */
	if (status && !message->out->admitted && !(proto->closing && message->silent)) {
		list_del_init(&message->queue);
		list_del_init(&message->handler_queue);
		world.undelivered--;
	}
}

struct receive *receive_create(struct node *node, struct node *source, u64 tag, u64 capacity)
{
	struct receive *receive = world_alloc(sizeof(*receive));

	receive->op = operation_on(node);
	receive->source = source;
	receive->unwritten = U64_MAX;
	receive->posted.filter.tag = tag;
	receive->posted.filter.source = source ? node_peer(node, source) : NULL;
	receive->posted.capacity = capacity;
	INIT_LIST_HEAD(&receive->queue);
	return receive;
}

struct receive *receive_post(struct receive *receive)
{
	struct node *node = receive->op.node;
	int err;

	world.pending_receives++;
	model_post(receive);
	err = udlink_posted_start(&node->proto, &receive->posted);
	if (err)
		udlink_host_received(&node->proto, &receive->posted, NULL, err);
	node_wake(node, world.now);
	return receive;
}

struct receive *post_tagged(struct node *node, struct node *source, u64 tag, u64 capacity)
{
	return receive_post(receive_create(node, source, tag, capacity));
}

static void check_envelope(const struct udlink_incoming *in, const struct message *message)
{
	struct udlink_wire_address source;

	udlink_peer_address(in->peer, &source);
	CHECK(source.rail.qpn == rail_address(message->op.node, 0).qpn);
	CHECK(in->envelope.immediate == message->envelope.immediate);
	CHECK(in->envelope.tag == message->envelope.tag);
	CHECK(in->envelope.length == message->envelope.length);
	CHECK(in->envelope.flags == message->envelope.flags);
}

/* Probe with the receive's filter, then claim what is found and take it. */
void receive_claim(struct receive *receive, bool discard)
{
	struct udlink_proto *proto = &receive->op.node->proto;
	struct udlink_incoming *in = udlink_match_probe(proto, &receive->posted.filter);
	struct message *message = world.lawless ? NULL : model_probe(receive);
	u32 claim;

	CHECK(world.lawless || !in == !message);
	if (!in)
		return;
	if (message) {
		check_envelope(in, message);
		model_take(message, discard ? NULL : receive);
		if (discard)
			message_deliver(message);
	}

	claim = udlink_match_claim(in);
	CHECK(udlink_match_probe(proto, &receive->posted.filter) != in);
	world.pending_receives += !discard;
	CHECK(udlink_match_claimed(proto, claim) == in);
	udlink_match_take(in, discard ? NULL : &receive->posted);
	CHECK(!udlink_match_claimed(proto, claim));
	node_wake(receive->op.node, world.now);
}

/* Lanes bring a run of pieces from the start, and packets everything from within that run. */
static bool is_filled(const struct receive *receive, u64 length)
{
	const struct range *range = receive->fetched;
	u64 fetched = 0;

	while (range) {
		if (range->start == fetched) {
			fetched = range->end;
			range = receive->fetched;
		} else {
			range = range->next;
		}
	}
	if (!receive->written)
		return fetched >= length;
	return receive->unwritten <= fetched && receive->unwritten + receive->written == length;
}

static void check_receive(const struct receive *receive, const struct udlink_incoming *in)
{
	const struct message *message = receive->message;

	CHECK(!in == !message);
	if (!in)
		return;
	check_envelope(in, message);
	CHECK(in->wanted == min(message->envelope.length, receive->posted.capacity));

	if (receive->op.status == -EFAULT)
		CHECK(receive->op.bad_from < in->wanted);
	else if (receive->op.status == -ECONNABORTED)
		CHECK(message->op.status < 0);
	else if (!receive->op.status && (in->wanted > UDLINK_WIRE_SHORT || receive->posted.in_place))
		CHECK(is_filled(receive, in->wanted));
	else if (!receive->op.status && in->wanted)
		CHECK(!memcmp(in->data, pattern(message, 0), in->wanted));
	message_deliver(receive->message);
}

void udlink_host_received(struct udlink_proto *proto, struct udlink_posted *posted,
			  struct udlink_incoming *in, int status)
{
	struct receive *receive = container_of(posted, struct receive, posted);

	operation_complete(&receive->op, status, &world.pending_receives);
	list_del_init(&receive->queue);
	if (!world.lawless)
		check_receive(receive, in);
	if (in)
		udlink_incoming_free(in);
}

void program_take_handlers(struct node *node)
{
	struct udlink_wire_address source;
	struct udlink_incoming *in;
	struct message *message;
	u32 index;

	while ((in = udlink_handler_next(&node->proto))) {
		if (!world.lawless) {
			udlink_peer_address(in->peer, &source);
			index = be32_to_cpu(source.rail.qpn) -
				be32_to_cpu(rail_address(world.nodes[0], 0).qpn);
			message = model_next_handler(world.nodes[index], node);
			check_envelope(in, message);
			CHECK(!memcmp(in->data, pattern(message, 0), in->envelope.length));
			message_deliver(message);
		}
		udlink_incoming_free(in);
	}
}

static bool operation_wake(struct operation *op)
{
	op->faulting = false;
	node_wake(op->node, world.now);
	return op->status == PENDING;
}

static void message_resume(void *argument)
{
	struct message *message = argument;

	if (operation_wake(&message->op))
		udlink_outgoing_resume(message->out);
}

static void receive_resume(void *argument)
{
	struct receive *receive = argument;

	if (operation_wake(&receive->op))
		udlink_posted_resume(&receive->posted);
}

static int operation_access(struct operation *op, u64 end, void (*resume)(void *))
{
	CHECK(op->status == PENDING);
	if (!op->faulting && chance(world.weather.page_faults)) {
		if (chance(world.weather.no_memory))
			return -ENOMEM;
		op->faulting = true;
		world_at(world.now + random_below(MS), resume, op);
	}
	if (op->faulting)
		return -EAGAIN;
	return end > op->bad_from ? -EFAULT : 0;
}

int udlink_host_read(struct udlink_proto *proto, void *owner, u64 offset, void *buffer, u32 size)
{
	struct message *message = owner;
	int err = operation_access(&message->op, offset + size, message_resume);

	CHECK(offset + size <= message->envelope.length);
	if (!err && buffer)
		memcpy(buffer, pattern(message, offset), size);
	return err;
}

int udlink_host_write(struct udlink_proto *proto, struct udlink_posted *posted, u64 offset,
		      const void *buffer, u32 size)
{
	struct receive *receive = container_of(posted, struct receive, posted);
	int err = operation_access(&receive->op, offset + size, receive_resume);

	CHECK(offset + size <= posted->capacity);
	if (err || !buffer || world.lawless)
		return err;
	CHECK(!memcmp(buffer, pattern(receive->message, offset), size));
	receive->unwritten = min(receive->unwritten, offset);
	/* An eager message is written in one piece, and perhaps again. */
	receive->written = size == posted->message->wanted ? size : receive->written + size;
	return 0;
}

/* One message, from its send to its arrival. */
void exchange(struct node *from, struct node *to, u64 length)
{
	struct receive *receive = post_tagged(to, NULL, U64_MAX, length);
	struct message *message = send_tagged(from, to, U64_MAX, length);

	RUN_UNTIL(receive->op.status != PENDING && message->op.status != PENDING, 600 * SECOND);
	CHECK(!receive->op.status && !message->op.status);
}
