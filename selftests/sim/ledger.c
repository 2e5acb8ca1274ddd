// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The promises, judged from what programs saw and from what was done to them:
 * order, no silent loss, no hole without a warning, and no failure without a cause.
 */
#include "sim.h"

/* Overtaking shows among neighbours, and looking further would take quadratic time. */
#define NEIGHBOURS	64

#define PROMISE(condition, message, broken) \
	((condition) ? (void)0 : promise_fail(__LINE__, message, broken))

/* A failure that a receiver was told of, and that named the sender. */
struct warning {
	u64 moment;
	struct warning *older;
};

static void promise_fail(int line, const struct message *message, const char *broken)
{
	sim_note("message %u from node %u to %u: %llu bytes, flags %#x, status %d", message->number,
		 message->op.node->index, message->to->index, (u64)message->envelope.length,
		 message->envelope.flags, message->op.status);
	sim_fail(__FILE__, line, broken);
}

struct flow *node_flow(struct node *from, struct node *to)
{
	struct flow **flows = from->flows;

	if (to->index >= from->flow_count) {
		from->flows = world_alloc(2 * (to->index + 1) * sizeof(*flows));
		for (u32 i = 0; i < from->flow_count; i++)
			from->flows[i] = flows[i];
		from->flow_count = 2 * (to->index + 1);
	}
	if (!from->flows[to->index])
		from->flows[to->index] = world_alloc(sizeof(**flows));
	return from->flows[to->index];
}

bool receive_accepts(const struct receive *receive, const struct message *message)
{
	return receive->space == udlink_envelope_space(&message->envelope) &&
	       (receive->tag | receive->ignore) == (message->envelope.tag | receive->ignore) &&
	       (!receive->source || receive->source == message->op.node);
}

/* Puts what happens in order, even within a nanosecond. */
u64 ledger_moment(void)
{
	return ++world.moments;
}

/* The immediate data names the message, and seeds its bytes. */
void ledger_enter(struct message *message)
{
	u32 id = world.message_count++;

	world.messages = world_grow(world.messages, id, sizeof(message));
	world.messages[id] = message;
	message->envelope.immediate = random_below(U32_MAX) << 32 | id;
}

struct message *ledger_find(const struct udlink_envelope *envelope)
{
	struct message *message;

	CHECK((u32)envelope->immediate < world.message_count);
	message = world.messages[(u32)envelope->immediate];
	PROMISE(!memcmp(envelope, &message->envelope, sizeof(*envelope)), message,
		"its envelope changed");
	return message;
}

/* The call took the message. */
void ledger_sent(struct message *message)
{
	struct flow *flow = node_flow(message->op.node, message->to);

	message->sent = ledger_moment();
	message->number = flow->count++;
	message->earlier = flow->latest;
	flow->latest = message;
	world.undelivered++;
}

static void settle(struct message *message)
{
	world.undelivered -= !message->settled;
	message->settled = true;
}

static bool is_peer_error(int status)
{
	return status == -ECONNRESET || status == -ETIMEDOUT || status == -EPROTONOSUPPORT;
}

static bool has_cause_to_fail(const struct node *node)
{
	return node->ended || node->isolated || world.lawless;
}

static bool is_withdrawn(const struct message *message)
{
	return (message->cancelled && message->op.status) || message->op.status == -EFAULT;
}

/* Also for a send that the call refused, and for a silent one that is lost later. */
void ledger_send_ended(struct message *message, int status)
{
	const struct udlink_envelope *envelope = &message->envelope;

	if (world.lawless)
		return;
	if (is_peer_error(status)) {
		PROMISE(has_cause_to_fail(message->op.node) || has_cause_to_fail(message->to),
			message, "it failed, with no end and no long outage");
		node_flow(message->op.node, message->to)->loss_error = ledger_moment();
	}
	PROMISE(status != -ECANCELED || message->cancelled, message, "nobody cancelled it");
	PROMISE(status != -EFAULT || message->op.bad_from < envelope->length, message,
		"its memory was good");
	if (!status && envelope->flags & UDLINK_ENVELOPE_SYNC &&
	    udlink_envelope_space(envelope) != UDLINK_SPACE_HANDLER)
		PROMISE(message->seen, message, "it was not yet received");
	message->safe |= !status &&
			 (message->await_ack || envelope->flags & UDLINK_ENVELOPE_ANSWERED);
	if (status && message->sent)
		settle(message);
}

void ledger_loss_event(struct node *from, struct node *to, int status)
{
	CHECK(from->ended || is_peer_error(status));
	CHECK(has_cause_to_fail(from) || has_cause_to_fail(to));
	node_flow(from, to)->loss_event = ledger_moment();
}

static void flow_drained(struct flow *flow, const struct drain *drain)
{
	if (drain->status) {
		flow->loss_error = ledger_moment();
		flow->drained = flow->loss_error;
		return;
	}
	for (struct message *message = flow->latest; message && message->sent > flow->drained;
	     message = message->earlier)
		message->safe |= message->sent < drain->started;
	flow->drained = max(flow->drained, drain->started);
}

void ledger_drained(struct node *node)
{
	const struct drain *drain = &node->drain;

	if (drain->status == -ETIME)
		return;
	for (u32 i = 0; i < node->flow_count; i++)
		if (node->flows[i] && (!drain->to || drain->to->index == i))
			flow_drained(node->flows[i], drain);
}

/* A receive, a probe or a handler's completion has failed, and named @from. */
void ledger_warned(struct node *from, struct node *to, int status)
{
	struct flow *flow = node_flow(from, to);
	struct warning *warning;

	if (!is_peer_error(status))
		return;
	CHECK(has_cause_to_fail(from) || has_cause_to_fail(to));
	warning = world_alloc(sizeof(*warning));
	*warning = (struct warning){ ledger_moment(), flow->warnings };
	flow->warnings = warning;
}

static void check_earliest_receive(const struct message *message, const struct receive *receive)
{
	const struct receive *other;
	u32 looked = 0;

	PROMISE(receive_accepts(receive, message), message, "it went astray");
	list_for_each_entry(other, &message->to->posted, queue) {
		if (other->posted > receive->posted || looked++ == NEIGHBOURS)
			return;
		PROMISE(other->inner.message || !receive_accepts(other, message), message,
			"it passed over an earlier receive");
	}
}

/* The receiver has had @message's envelope. A handler's has no @receive. */
void ledger_seen(struct message *message, const struct receive *receive, int status)
{
	PROMISE(message->sent, message, "it was refused, and yet seen");
	PROMISE(!message->seen, message, "it came twice");
	if (receive)
		check_earliest_receive(message, receive);
	message->seen = ledger_moment();
	message->taker = receive;
	message->delivered = !status || status == -EFAULT;
	world.delivered += message->delivered;
	settle(message);
}

static bool is_accepted(const struct message *message)
{
	return !message->op.status || message->envelope.length <= UDLINK_WIRE_SHORT;
}

static void audit_loss(const struct flow *flow, const struct message *message)
{
	const struct node *from = message->op.node, *to = message->to;

	PROMISE(message->op.status != -ECANCELED || !message->seen, message,
		"it was cancelled, and yet seen");
	/* What a program had not received when it ended is its own loss. */
	if (message->delivered || is_withdrawn(message) || to->ended > message->sent)
		return;
	PROMISE(!message->safe, message, "it was called safe, and cannot be received");
	if (!is_accepted(message))
		return;

	PROMISE(to->ended || from->crashed || max(from->isolated, to->isolated) > message->sent,
		message, "it was accepted and lost, with no crash and no long outage");
	if (from->ended)
		return;
	PROMISE(flow->loss_error > message->sent, message,
		"it was accepted and lost, and no send or drain failed");
	PROMISE(flow->loss_event > message->sent || (message->op.status && !message->silent),
		message, "it was accepted and lost, with no event");
}

static void audit_order(const struct message *message)
{
	const struct message *earlier = message->earlier;
	const struct receive *taker = message->taker;

	for (u32 i = 0; earlier && i < NEIGHBOURS; i++, earlier = earlier->earlier) {
		if (taker && earlier->taker && receive_accepts(taker, earlier))
			PROMISE(earlier->taker->posted < taker->posted, message,
				"it overtook another");
		if (!taker && !earlier->taker)
			PROMISE(earlier->seen < message->seen, message, "it overtook another");
	}
}

static bool was_warned(const struct flow *flow, u64 after, u64 before)
{
	for (const struct warning *warning = flow->warnings; warning; warning = warning->older)
		if (warning->moment > after && warning->moment < before)
			return true;
	return false;
}

static void audit_flow(const struct flow *flow)
{
	u64 later_delivery = U64_MAX;

	for (const struct message *message = flow->latest; message; message = message->earlier) {
		if (message->seen)
			audit_order(message);
		else if (later_delivery != U64_MAX && !is_withdrawn(message) && !message->to->ended)
			PROMISE(was_warned(flow, message->sent, later_delivery), message,
				"it is a hole, and the receiver got a later one unwarned");
		audit_loss(flow, message);
		if (message->delivered)
			later_delivery = min(later_delivery, message->seen);
	}
}

/* The living have received all that they can, and have drained. */
void ledger_audit(void)
{
	for (u32 i = 0; i < world.node_count; i++)
		for (u32 j = 0; j < world.nodes[i]->flow_count; j++)
			if (world.nodes[i]->flows[j])
				audit_flow(world.nodes[i]->flows[j]);
}
