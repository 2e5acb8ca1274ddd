// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The RC side of a node's adapters. A QP does its requests in order. One that gets no
 * answer, or reads what is not exposed, breaks its lane.
 */
#include "sim.h"

#define RETRY_TIME	(2 * SECOND)
#define FIRST_RC_QPN	2

struct window {
	struct operation *pinned;
	u32 key;		/* 0 unless it can be read */
};

struct qp {
	struct udlink_lane *lane;	/* NULL once closed */
	struct node *node;
	bool opening;
	bool connected;
	bool failed;
	u64 busy_until;
	struct window windows[UDLINK_WIRE_SLOTS];
	struct qp *older;
};

struct request {
	struct qp *qp;
	struct udlink_piece *piece;
	struct udlink_wire_notice notice;
	u32 key;
};

static void qp_resume(void *argument)
{
	struct qp *qp = argument;

	qp->opening = false;
	if (!qp->lane)
		return;
	udlink_lane_resume(qp->lane);
	node_wake(qp->node, world.now);
}

int udlink_host_lane_open(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct qp *qp = lane->host;

	CHECK(proto->rails[lane->rail].up);
	if (!qp) {
		qp = world_alloc(sizeof(*qp));
		*qp = (struct qp){ lane, node_of(proto), chance(500), .older = world.qps };
		world.qps = qp;
		lane->host = qp;
		lane->local.qpn = FIRST_RC_QPN + world.last_key++;
		CHECK(++qp->node->qps <= proto->config.lanes);
		if (qp->opening)
			world_at(world.now + random_below(MS), qp_resume, qp);
	}
	if (qp->opening)
		return -EAGAIN;
	return chance(world.weather.rc_failures) ? -EIO : 0;
}

int udlink_host_lane_connect(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct qp *qp = lane->host;

	CHECK(!qp->connected);
	qp->connected = true;
	return chance(world.weather.rc_failures) ? -EIO : 0;
}

static struct window *window_of(const struct udlink_piece *piece)
{
	return &((struct qp *)piece->lane->host)->windows[piece->slot];
}

void udlink_host_lane_close(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct qp *qp = lane->host;

	if (!qp)
		return;
	for (u32 slot = 0; slot < UDLINK_WIRE_SLOTS; slot++) {
		qp->windows[slot].key = 0;
		if (qp->windows[slot].pinned)
			udlink_host_unpin(proto, &lane->pieces[slot]);
	}
	qp->lane = NULL;
	qp->node->qps--;
}

static struct receive *receive_of(const struct udlink_piece *piece)
{
	return container_of(piece->in->posted, struct receive, posted);
}

int udlink_host_pin(struct udlink_proto *proto, struct udlink_piece *piece)
{
	struct message *message = piece->lane->reads ? NULL : piece->out->owner;
	struct operation *op = message ? &message->op : &receive_of(piece)->op;
	u64 end = piece->offset + piece->length;

	CHECK(op->status == PENDING && !window_of(piece)->pinned);
	CHECK(end <= (message ? message->envelope.length : receive_of(piece)->posted.capacity));
	if (chance(world.weather.no_memory))
		return -ENOMEM;
	if (op->faulting || end > op->bad_from || chance(world.weather.page_faults))
		return -EFAULT;
	if (op->node->pinned + piece->length > (op->node->options.memlock ?: U64_MAX))
		return -EDQUOT;

	window_of(piece)->pinned = op;
	op->pins++;
	op->node->pinned += piece->length;
	return 0;
}

void udlink_host_unpin(struct udlink_proto *proto, struct udlink_piece *piece)
{
	struct window *window = window_of(piece);

	CHECK(window->pinned && !window->key);
	window->pinned->pins--;
	window->pinned = NULL;
	node_of(proto)->pinned -= piece->length;
}

static struct rail *qp_rail(const struct qp *qp)
{
	return &qp->node->rails[qp->lane->rail];
}

/* The other end, if it is there and can be reached. */
static struct qp *qp_far_end(const struct qp *qp)
{
	for (struct qp *far = world.qps; far; far = far->older) {
		if (!far->lane || far->lane->local.qpn != qp->lane->remote.qpn)
			continue;
		if (!far->connected || far->failed || far->lane->remote.qpn != qp->lane->local.qpn)
			return NULL;
		return qp_rail(far)->cut || qp_rail(qp)->cut ? NULL : far;
	}
	return NULL;
}

static void qp_report_failure(void *argument)
{
	struct qp *qp = argument;

	if (!qp->lane)
		return;
	udlink_lane_break(qp->lane);
	node_wake(qp->node, world.now);
}

/* The request's turn has come. Return: the other end, or NULL if it goes no further. */
static struct qp *request_run(const struct request *request)
{
	struct qp *qp = request->qp, *far;

	if (!qp->lane || qp->failed)
		return NULL;
	far = world.rc_blocked || chance(world.weather.rc_failures) ? NULL : qp_far_end(qp);
	if (far) {
		node_wake(qp->node, world.now);
		return far;
	}
	qp->failed = true;
	world_at(world.now + RETRY_TIME, qp_report_failure, qp);
	return NULL;
}

static int request_post(struct request posted, u64 done_at, void (*action)(void *))
{
	struct request *request = world_alloc(sizeof(*request));
	struct qp *qp = posted.qp;

	CHECK(qp->connected);
	*request = posted;
	qp->busy_until = max(qp->busy_until, done_at);
	world_at(qp->busy_until, action, request);
	return chance(world.weather.rc_failures) ? -EIO : 0;
}

static void notice_arrive(void *argument)
{
	struct request *request = argument;
	struct qp *far = request_run(request);

	if (!far)
		return;
	if (world.forge_notice)
		world.forge_notice(&request->notice);
	node_wake(far->node, world.now);
	udlink_lane_notice(far->lane, &request->notice);
}

int udlink_host_notify(struct udlink_proto *proto, struct udlink_lane *lane,
		       const struct udlink_wire_notice *notice)
{
	return request_post((struct request){ .qp = lane->host, .notice = *notice },
			    world.now + qp_rail(lane->host)->latency, notice_arrive);
}

int udlink_host_expose(struct udlink_proto *proto, struct udlink_piece *piece, u64 *address,
		       u32 *key)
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

	if (!request->qp->lane || request->qp->failed)
		return;
	window_of(request->piece)->key = 0;
	node_wake(request->qp->node, world.now);
	udlink_piece_done(request->piece);
}

int udlink_host_revoke(struct udlink_proto *proto, struct udlink_piece *piece)
{
	return request_post((struct request){ piece->lane->host, piece }, world.now + US,
			    revocation_end);
}

static void read_end(void *argument)
{
	struct request *request = argument;
	struct udlink_piece *piece = request->piece, *source;
	struct qp *far = request_run(request);
	struct range *range;

	if (!far)
		return;
	source = &far->lane->pieces[piece->slot];
	if (!request->key || window_of(source)->key != request->key) {
		qp_report_failure(request->qp);
		return;
	}
	if (!world.lawless) {
		CHECK(source->out->owner == receive_of(piece)->message);
		CHECK(source->offset == piece->offset && source->length == piece->length);
		range = world_alloc(sizeof(*range));
		*range = (struct range){ piece->offset, piece->offset + piece->length,
					 receive_of(piece)->fetched };
		receive_of(piece)->fetched = range;
	}
	udlink_piece_done(piece);
}

/* The data takes its time on the source's link. */
int udlink_host_fetch(struct udlink_proto *proto, struct udlink_piece *piece, u64 address, u32 key)
{
	struct qp *qp = piece->lane->host, *far = qp_far_end(qp);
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
