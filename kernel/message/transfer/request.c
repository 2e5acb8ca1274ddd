// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The target's side of an access. A peer's requests begin in the order of their serials,
 * which also has each happen once. A short one is done before the next begins, however
 * long its pages take. A long one moves as any message does, beside those that follow.
 */
#include "message/transfer/transfer.h"

/* A page that is there after so many faults, and still cannot be pinned, never will be. */
#define UDLINK_MOST_FAULTS	16

static bool udlink_request_writes(const struct udlink_request *request)
{
	const struct udlink_terms *terms = &request->terms;

	return terms->action == UDLINK_ACTION_PUT ||
	       (terms->action != UDLINK_ACTION_GET && terms->op != UDLINK_ATOMIC_READ);
}

static struct udlink_buffer *udlink_request_buffer(struct udlink_request *request)
{
	return udlink_request_writes(request) ? &request->receive.buffer : &request->send.buffer;
}

/* Whether anybody is left to send a result to. */
static bool udlink_request_replies(const struct udlink_request *request)
{
	return udlink_terms_have_result(&request->terms) && !request->in->old &&
	       !request->in->stream->shut;
}

static int udlink_request_locate(struct udlink_request *request)
{
	struct udlink_transfer *transfer = udlink_transfer_of(request->in->stream);
	struct udlink_exposed *exposed = udlink_exposed_find(transfer, request->in->envelope.tag);
	bool writes = udlink_request_writes(request);
	u64 offset, size = request->terms.size;

	if (!exposed)
		return -ENOKEY;
	if ((writes && !(exposed->as.rights & UDLINK_EXPOSE_WRITE)) ||
	    ((!writes || request->terms.action == UDLINK_ACTION_FETCH) &&
	     !(exposed->as.rights & UDLINK_EXPOSE_READ)))
		return -EACCES;
	if (request->terms.foreign && request->terms.action != UDLINK_ACTION_PUT &&
	    request->terms.action != UDLINK_ACTION_GET)
		return -EOPNOTSUPP;
	offset = request->terms.offset - exposed->as.origin;
	if (offset > exposed->as.len || size > exposed->as.len - offset)
		return -ERANGE;

	list_move_tail(&request->of_exposed, &exposed->requests);
	return udlink_buffer_init(udlink_request_buffer(request), transfer->memory,
				  exposed->as.buf + offset, size, 0, writes);
}

/* Replies take no credit, so a peer gets only what memory is spare, and always one. */
static int udlink_request_prepare_reply(struct udlink_request *request)
{
	const struct udlink_envelope envelope = {
		.flags = UDLINK_SPACE_ACCESS | UDLINK_ENVELOPE_REPLY,
		.length = request->terms.size,
	};
	struct udlink_stream *stream = request->in->stream;

	if (request->send.out || !udlink_request_replies(request))
		return 0;
	if (!stream->answers || udlink_account_room(stream->peer.reliable->account))
		request->send.out = udlink_outgoing_alloc(stream, &envelope);
	return request->send.out ? 0 : -ENOMEM;
}

static void udlink_request_leave_queue(struct udlink_request *request, enum udlink_request_step step)
{
	struct list_head *queue = &request->in->stream->requests;

	request->step = step;
	list_del_init(&request->queue);
	if (!list_empty(queue))
		udlink_request_wake(list_first_entry(queue, struct udlink_request, queue));
}

/* The steps return 0, -EAGAIN until the request is woken, -ENOMEM, or why it fails. */
static int udlink_request_begin(struct udlink_request *request)
{
	struct udlink_incoming *in = request->in;
	int err = in->error ?: udlink_request_locate(request) ?: udlink_request_prepare_reply(request);

	if (err)
		return err;
	if (request->terms.size <= UDLINK_WIRE_SHORT) {
		request->step = UDLINK_REQUEST_BEGUN;
		udlink_delivery_begin(in, UDLINK_WIRE_SHORT);
		return 0;
	}

	udlink_request_leave_queue(request, UDLINK_REQUEST_MOVING);
	if (udlink_request_writes(request)) {
		udlink_delivery_start(in, &request->receive);
		return 0;
	}
	udlink_incoming_unlist(in);
	udlink_incoming_set_state(in, UDLINK_INCOMING_DONE);
	if (request->send.out) {
		request->send.out->send = &request->send;
		udlink_emit_reply(request->send.out, in->by_serial.key);
	}
	return 0;
}

static int udlink_request_update(struct udlink_request *request, struct udlink_buffer *buffer, u8 *results)
{
	struct udlink_span span;
	int err = udlink_buffer_map(buffer, &span);

	if (err)
		return err == -EAGAIN && ++request->faults > UDLINK_MOST_FAULTS ? -EFAULT : err;
	udlink_atomic_apply(request->terms.op, request->terms.type, &span, request->in->data, results);
	udlink_buffer_unmap(buffer, &span);
	return 0;
}

static int udlink_request_carry_out(struct udlink_request *request)
{
	struct udlink_buffer *buffer = udlink_request_buffer(request);
	u8 *results = request->send.out ? request->send.out->data : NULL;
	u32 size = request->terms.size;

	if (request->in->state != UDLINK_INCOMING_DONE || buffer->paging)
		return -EAGAIN;
	if (request->in->error || !size)
		return request->in->error;
	if (request->terms.action == UDLINK_ACTION_PUT)
		return udlink_buffer_write(buffer, 0, request->in->data, size, size);
	if (request->terms.action == UDLINK_ACTION_GET)
		return results ? udlink_buffer_read(buffer, 0, results, size, size) : 0;
	return udlink_request_update(request, buffer, results);
}

/* It is done with the memory, and all that is left is to say so. */
static void udlink_request_conclude(struct udlink_request *request, int error)
{
	struct udlink_transfer *transfer = udlink_transfer_of(request->in->stream);

	request->error = error;
	if (request->in->state != UDLINK_INCOMING_DONE)
		udlink_delivery_fail(request->in, error);
	udlink_buffer_release(udlink_request_buffer(request));
	list_del_init(&request->of_exposed);
	udlink_request_leave_queue(request, UDLINK_REQUEST_TO_ANSWER);

	if (!error)
		udlink_count_message(transfer, UDLINK_C_SERVED_ACCESSES, request->terms.size);
	else if (error != -ECONNRESET && error != -ETIMEDOUT)
		udlink_count(transfer->reliable.tally, UDLINK_C_REFUSED_ACCESSES);
}

/* A long get's reply has said all, and failed by itself if it had to. */
static int udlink_request_moved(struct udlink_request *request)
{
	if (request->send.out || request->in->state != UDLINK_INCOMING_DONE)
		return -EAGAIN;
	udlink_request_conclude(request, request->error ?: request->in->error);
	if (!udlink_request_writes(request))
		request->step = UDLINK_REQUEST_ANSWERED;
	return 0;
}

static int udlink_request_answer(struct udlink_request *request)
{
	struct udlink_incoming *in = request->in;
	u64 serial = in->by_serial.key;

	if (in->old)
		return 0;
	if (request->error)
		return udlink_control_name(in->stream, UDLINK_FRAME_ABORT,
					   udlink_wire_abort_reason(request->error),
					   udlink_wire_counterpart(serial));
	if (!udlink_terms_have_result(&request->terms))
		return udlink_control_grant(in->stream, 0, serial, 0, 0);
	if (udlink_request_replies(request)) {
		udlink_emit_reply(request->send.out, serial);
		request->send.out = NULL;
	}
	return 0;
}

/* Returns -ENOMEM if it has to be called again soon. The request may be gone afterwards. */
static int udlink_request_advance(struct udlink_request *request)
{
	struct udlink_incoming *in = request->in;
	int err = 0;

	if (request->step == UDLINK_REQUEST_QUEUED)
		err = list_is_first(&request->queue, &in->stream->requests) ?
		      udlink_request_begin(request) : -EAGAIN;
	if (!err && request->step == UDLINK_REQUEST_MOVING)
		err = udlink_request_moved(request);
	else if (!err && request->step == UDLINK_REQUEST_BEGUN)
		err = udlink_request_carry_out(request);
	if (err == -EAGAIN || err == -ENOMEM)
		return err;
	if (request->step < UDLINK_REQUEST_TO_ANSWER)
		udlink_request_conclude(request, err);

	if (request->step == UDLINK_REQUEST_TO_ANSWER && udlink_request_answer(request))
		return -ENOMEM;
	request->step = UDLINK_REQUEST_ANSWERED;
	if (!request->error && in->envelope.flags & UDLINK_ENVELOPE_IMMEDIATE)
		return udlink_incoming_tell_written(in);
	udlink_incoming_free(in);
	return 0;
}

void udlink_requests_serve(struct udlink_transfer *transfer)
{
	struct udlink_request *request;
	LIST_HEAD(later);

	while (!list_empty(&transfer->due_requests)) {
		request = list_first_entry(&transfer->due_requests, struct udlink_request, due);
		list_del_init(&request->due);
		if (udlink_request_advance(request) == -ENOMEM)
			list_move_tail(&request->due, &later);
		cond_resched();
	}
	list_splice(&later, &transfer->due_requests);
}

/* Its turn has come. */
void udlink_request_arrival(struct udlink_incoming *in)
{
	udlink_incoming_set_state(in, UDLINK_INCOMING_QUEUED);
	if (list_empty(&in->stream->requests))
		udlink_request_wake(in->request);
	list_add_tail(&in->request->queue, &in->stream->requests);
}

/* Its memory is no longer exposed. One that has not yet begun will find that out. */
void udlink_request_revoke(struct udlink_request *request)
{
	struct udlink_outgoing *reply = request->send.out;

	if (request->step == UDLINK_REQUEST_QUEUED) {
		list_del_init(&request->of_exposed);
		return;
	}
	if (request->step == UDLINK_REQUEST_MOVING && reply)
		udlink_outgoing_abort(reply, -ENOKEY);
	if (request->step != UDLINK_REQUEST_MOVING || udlink_request_moved(request))
		udlink_request_conclude(request, -ENOKEY);
	udlink_request_wake(request);
}
