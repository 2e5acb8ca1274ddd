// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RC side of a node's adapters. A QP does its requests in order. One that gets no
 * answer, or reads what is not exposed, breaks its channel.
 */
#include "sim.h"

#define RETRY_TIME	(2 * SECOND)
#define FIRST_RC_QPN	2

struct window {
	struct operation *pinned;
	u32 key;		/* 0 unless it can be read */
};

struct qp {
	struct udlink_channel *channel;	/* NULL once closed */
	struct node *node;
	bool opening;
	bool connected;
	bool failed;
	u64 busy_until;
	struct window windows[UDLINK_WIRE_SLOTS];
	struct list_head completions;
	struct qp *older;
};

struct completion {
	struct udlink_verbs_event event;
	struct list_head queue;
};

struct request {
	struct qp *qp;
	struct udlink_piece *piece;
	struct udlink_wire_notice notice;
	u32 key;
};

static struct qp *qp_of(const struct udlink_channel *channel)
{
	return (struct qp *)channel->verbs;
}

static void qp_complete(struct qp *qp, struct udlink_verbs_event event)
{
	struct completion *completion;

	if (!qp->channel)
		return;
	completion = world_alloc(sizeof(*completion));
	completion->event = event;
	list_add_tail(&completion->queue, &qp->completions);
	qp->node->transfer.reliable.due = true;
	node_wake(qp->node, world.now);
}

bool udlink_verbs_poll(struct udlink_channel *channel, struct udlink_verbs_event *event)
{
	struct qp *qp = qp_of(channel);
	struct completion *completion;

	if (!qp || list_empty(&qp->completions))
		return false;
	completion = list_first_entry(&qp->completions, struct completion, queue);
	list_del(&completion->queue);
	*event = completion->event;
	return true;
}

static void qp_resume(void *argument)
{
	struct qp *qp = argument;

	qp->opening = false;
	qp_complete(qp, (struct udlink_verbs_event){ UDLINK_VERBS_RESUMED });
}

int udlink_verbs_open(struct udlink_channel *channel)
{
	struct node *node = container_of(channel->rc, struct node, rc);
	struct qp *qp = qp_of(channel);

	CHECK(node->transfer.reliable.rails[channel->rail].up);
	if (!qp) {
		qp = world_alloc(sizeof(*qp));
		*qp = (struct qp){ channel, node, strikes(500), .older = world.qps };
		INIT_LIST_HEAD(&qp->completions);
		world.qps = qp;
		channel->verbs = (struct udlink_verbs *)qp;
		channel->local.qpn = FIRST_RC_QPN + world.last_key++;
		CHECK(++node->qps <= node->options.channels);
		if (qp->opening)
			world_at(world.now + weather_below(MS), qp_resume, qp);
	}
	if (qp->opening)
		return -EAGAIN;
	return strikes(world.weather.rc_failures) ? -EIO : 0;
}

int udlink_verbs_connect(struct udlink_channel *channel)
{
	struct qp *qp = qp_of(channel);

	CHECK(!qp->connected);
	qp->connected = true;
	return strikes(world.weather.rc_failures) ? -EIO : 0;
}

static struct window *window_of(const struct udlink_piece *piece)
{
	return &qp_of(piece->channel)->windows[piece->index];
}

void udlink_verbs_close(struct udlink_channel *channel)
{
	struct qp *qp = qp_of(channel);
	struct udlink_piece *piece;

	if (!qp)
		return;
	udlink_for_each_piece(piece, channel) {
		window_of(piece)->key = 0;
		if (window_of(piece)->pinned)
			udlink_verbs_unpin(piece);
	}
	qp->channel = NULL;
	qp->node->qps--;
}

int udlink_verbs_pin(struct udlink_piece *piece)
{
	struct operation *op = operation_of(piece->buffer);
	u64 end = piece->offset + piece->length;

	CHECK(op->status == PENDING && !window_of(piece)->pinned);
	CHECK(end <= piece->buffer->length && end > piece->offset);
	if (strikes(world.weather.no_memory))
		return -ENOMEM;
	if (op->faulting || end > op->bad_from || strikes(world.weather.page_faults))
		return -EFAULT;
	if (op->node->pinned + piece->length > (op->node->options.memlock ?: U64_MAX))
		return -EDQUOT;

	window_of(piece)->pinned = op;
	op->pins++;
	op->node->pinned += piece->length;
	return 0;
}

void udlink_verbs_unpin(struct udlink_piece *piece)
{
	struct window *window = window_of(piece);

	CHECK(window->pinned && !window->key);
	window->pinned->pins--;
	window->pinned->node->pinned -= piece->length;
	window->pinned = NULL;
}

static struct rail *qp_rail(const struct qp *qp)
{
	return &qp->node->rails[qp->channel->rail];
}

static bool qp_is_cut(const struct qp *qp)
{
	return qp_rail(qp)->mute || qp_rail(qp)->deaf;
}

/* The other end, if it is there and can be reached. */
static struct qp *qp_far_end(const struct qp *qp)
{
	for (struct qp *far = world.qps; far; far = far->older) {
		if (!far->channel || far->channel->local.qpn != qp->channel->remote.qpn)
			continue;
		if (!far->connected || far->failed ||
		    far->channel->remote.qpn != qp->channel->local.qpn)
			return NULL;
		return qp_is_cut(far) || qp_is_cut(qp) ? NULL : far;
	}
	return NULL;
}

static void qp_report_failure(void *qp)
{
	qp_complete(qp, (struct udlink_verbs_event){ UDLINK_VERBS_BROKEN });
}

static void qp_fail(struct qp *qp, u64 delay)
{
	qp->failed = true;
	world_at(world.now + delay, qp_report_failure, qp);
}

/* The request's turn has come. Return: the other end, or NULL if it goes no further. */
static struct qp *request_run(const struct request *request)
{
	struct qp *qp = request->qp, *far;

	if (!qp->channel || qp->failed)
		return NULL;
	far = world.rc_blocked || strikes(world.weather.rc_failures) ? NULL : qp_far_end(qp);
	if (!far)
		qp_fail(qp, RETRY_TIME);
	return far;
}

static int request_post(struct request posted, u64 done_at, void (*action)(void *))
{
	struct request *request = world_alloc(sizeof(*request));
	struct qp *qp = posted.qp;

	CHECK(qp->connected);
	*request = posted;
	qp->busy_until = max(qp->busy_until, done_at);
	world_at(qp->busy_until, action, request);
	return strikes(world.weather.rc_failures) ? -EIO : 0;
}

static void notice_arrive(void *argument)
{
	struct request *request = argument;
	struct qp *far = request_run(request);

	if (!far)
		return;
	if (world.forge_notice)
		world.forge_notice(&request->notice);
	qp_complete(far, (struct udlink_verbs_event){ UDLINK_VERBS_NOTICE, NULL, request->notice });
}

int udlink_verbs_notify(struct udlink_channel *channel, const struct udlink_wire_notice *notice)
{
	return request_post((struct request){ .qp = qp_of(channel), .notice = *notice },
			    world.now + qp_rail(qp_of(channel))->latency, notice_arrive);
}

int udlink_verbs_expose(struct udlink_piece *piece, u64 *address, u32 *key)
{
	CHECK(window_of(piece)->pinned && !window_of(piece)->key);
	*address = 0;
	*key = ++world.last_key;
	window_of(piece)->key = *key;
	return 0;
}

static void revocation_end(void *argument)
{
	struct request *request = argument;

	if (!request->qp->channel || request->qp->failed)
		return;
	window_of(request->piece)->key = 0;
	qp_complete(request->qp, (struct udlink_verbs_event){ UDLINK_VERBS_DONE, request->piece });
}

int udlink_verbs_revoke(struct udlink_piece *piece)
{
	return request_post((struct request){ qp_of(piece->channel), piece }, world.now + US,
			    revocation_end);
}

static void piece_copy(const struct udlink_piece *piece, const struct udlink_piece *source)
{
	struct receive *receive = container_of(piece->buffer, struct receive, inner.buffer);
	struct range *range = world_alloc(sizeof(*range));

	CHECK(source->offset == piece->offset && source->length == piece->length);
	if (piece->buffer->memory) {
		memmove(piece->buffer->start + piece->offset, source->buffer->start + piece->offset,
			piece->length);
		return;
	}
	CHECK(source->buffer == &ledger_find(&receive->inner.message->envelope)->send.buffer);
	*range = (struct range){ piece->offset, piece->offset + piece->length, receive->fetched };
	receive->fetched = range;
}

static void read_end(void *argument)
{
	struct request *request = argument;
	struct qp *far = request_run(request);
	struct udlink_piece *source;

	if (!far)
		return;
	source = &far->channel->pieces[request->piece->index];
	if (!request->key || window_of(source)->key != request->key) {
		qp_fail(request->qp, 0);
		return;
	}
	if (!world.lawless)
		piece_copy(request->piece, source);
	qp_complete(request->qp, (struct udlink_verbs_event){ UDLINK_VERBS_DONE, request->piece });
}

/* The data takes its time on the source's link. */
int udlink_verbs_read(struct udlink_piece *piece, u64 address, u32 key)
{
	struct qp *qp = qp_of(piece->channel), *far = qp_far_end(qp);
	u64 done_at = world.now;

	CHECK(window_of(piece)->pinned);
	if (far) {
		done_at = max(qp_rail(far)->rc_busy_until, world.now + qp_rail(qp)->latency) +
			  piece->length * qp_rail(far)->ps_per_byte / 1000;
		qp_rail(far)->rc_busy_until = done_at;
		done_at += qp_rail(far)->latency;
	}
	return request_post((struct request){ qp, piece, .key = key }, done_at, read_end);
}
