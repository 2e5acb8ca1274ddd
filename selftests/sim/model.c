// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What matching should do, with plain lists. From the protocol it learns only
 * when some message of a sender reaches matching. Which message that is, and
 * which receive gets it, the model says.
 */
#include "sim.h"

static enum udlink_space space_of(const struct message *message)
{
	return message->envelope.flags & UDLINK_ENVELOPE_SPACE;
}

static bool matches(const struct receive *receive, const struct message *message)
{
	const struct udlink_filter *filter = &receive->posted.filter;

	return filter->space == space_of(message) &&
	       (filter->tag | filter->ignore) == (message->envelope.tag | filter->ignore) &&
	       (!receive->source || receive->source == message->op.node);
}

void model_sent(struct message *message)
{
	struct flow *flow = node_flow(message->op.node, message->to);

	list_add_tail(&message->queue, &flow->unmatched);
	if (space_of(message) == UDLINK_SPACE_HANDLER)
		list_add_tail(&message->handler_queue, &flow->for_handlers);
}

/* With no @receive, the message is discarded. */
void model_take(struct message *message, struct receive *receive)
{
	CHECK(!message->matched);
	list_del_init(&message->queue);
	message->matched = true;
	if (receive) {
		list_del_init(&receive->queue);
		receive->message = message;
	}
}

void model_arrival(struct node *from, struct node *to, bool expected)
{
	struct receive *receive;
	struct message *message;

	if (world.lawless)
		return;
	message = list_first_entry_or_null(&node_flow(from, to)->unmatched, struct message, queue);
	CHECK(message);
	if (space_of(message) == UDLINK_SPACE_HANDLER) {
		model_take(message, NULL);
		return;
	}

	list_for_each_entry(receive, &to->posted, queue) {
		if (matches(receive, message)) {
			CHECK(expected);
			model_take(message, receive);
			return;
		}
	}
	CHECK(!expected);
	list_move_tail(&message->queue, &to->unexpected);
}

struct message *model_probe(const struct receive *receive)
{
	struct message *message;

	list_for_each_entry(message, &receive->op.node->unexpected, queue)
		if (matches(receive, message))
			return message;
	return NULL;
}

void model_post(struct receive *receive)
{
	/* A case that asks out of order at great depth names the message itself. */
	struct message *message = receive->message ?: model_probe(receive);

	if (message)
		model_take(message, receive);
	else
		list_add_tail(&receive->queue, &receive->op.node->posted);
}

struct message *model_next_handler(struct node *from, struct node *to)
{
	struct list_head *queue = &node_flow(from, to)->for_handlers;
	struct message *message = list_first_entry_or_null(queue, struct message, handler_queue);

	CHECK(message);
	list_del_init(&message->handler_queue);
	return message;
}
