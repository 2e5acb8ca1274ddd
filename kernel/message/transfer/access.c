// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Accesses as a program sees them: those that it starts, and the memory that it exposes. */
#include "message/transfer/transfer.h"

void udlink_access_start(struct udlink_access *access, struct udlink_outgoing *out)
{
	access->receive.message = NULL;
	access->receive.in_place = true;
	out->send = &access->send;
	out->await_answer = true;
	udlink_count_message(udlink_transfer_of(out->stream), UDLINK_C_ACCESSES, out->terms.size);
	udlink_outgoing_start(out);
}

int udlink_access_cancel(struct udlink_access *access)
{
	struct udlink_outgoing *out = access->send.out;

	return out && !out->admitted ? udlink_outgoing_cancel(out) : -EALREADY;
}

/* The reply with this @serial will not come, or no more of it. */
void udlink_access_refused(struct udlink_stream *stream, u64 serial, int error)
{
	struct udlink_outgoing *out = udlink_outgoing_find(stream, udlink_wire_counterpart(serial));
	struct udlink_incoming *reply = udlink_incoming_find(stream, serial);

	if (out && !out->aborted && udlink_envelope_is_request(&out->envelope))
		udlink_outgoing_answer(out, error);
	if (reply && reply->state == UDLINK_INCOMING_EARLY)
		udlink_incoming_free(reply);
	else if (reply)
		udlink_delivery_fail(reply, error);
}

int udlink_exposed_add(struct udlink_transfer *transfer, const struct udlink_exposure *exposure)
{
	struct udlink_exposed *exposed;

	if (udlink_exposed_find(transfer, exposure->key))
		return -EEXIST;
	if (transfer->keys.keys == UDLINK_MAX_EXPOSURES)
		return -ENOSPC;
	exposed = udlink_account_alloc(transfer->reliable.account, sizeof(*exposed));
	if (!exposed)
		return -ENOMEM;
	exposed->as = *exposure;
	INIT_LIST_HEAD(&exposed->requests);
	list_add_tail(&exposed->node, &transfer->exposed);
	udlink_table_add(&transfer->keys, &exposed->by_key, exposure->key, 0);
	return 0;
}

void udlink_exposed_remove(struct udlink_transfer *transfer, struct udlink_exposed *exposed)
{
	while (!list_empty(&exposed->requests))
		udlink_request_revoke(list_first_entry(&exposed->requests, struct udlink_request,
						       of_exposed));
	udlink_table_remove(&transfer->keys, &exposed->by_key);
	list_del(&exposed->node);
	udlink_account_free(transfer->reliable.account, exposed, sizeof(*exposed));
}
