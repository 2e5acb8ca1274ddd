// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The message service's own calls: addresses, peers, settings, regions, exposures and draining. */
#include "message/message.h"

#define UDLINK_MAX_BUDGET	BIT_ULL(40)

union udlink_msg_argument {
	struct udlink_msg_address address;
	struct udlink_msg_config config;
	struct udlink_msg_drain_args drain;
	struct udlink_exposure exposure;
	struct udlink_msg_peer peer;
	struct udlink_msg_region region;
	u32 number;
	u64 key;
};

/* It has one step or both. The first needs the address space, and so runs before the lock is taken. */
struct udlink_msg_call {
	unsigned int cmd;
	int (*prepare)(struct udlink_msg_service *msg, const union udlink_msg_argument *arg);
	int (*run)(struct udlink_msg_service *msg, union udlink_msg_argument *arg);
};

static_assert(sizeof(struct udlink_wire_address) <= sizeof(struct udlink_msg_address));

static struct udlink_wire_address *udlink_msg_wire_address(struct udlink_msg_address *address)
{
	return (struct udlink_wire_address *)address->bytes;
}

/* No visitor comes before the address is out, and opening holds the lock. */
static int udlink_msg_expect_visitors(struct udlink_msg_service *msg, const union udlink_msg_argument *arg)
{
	if (msg->inbox)
		udlink_known_start(&msg->memory);
	return 0;
}

static int udlink_msg_get_address(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	const struct udlink_msg_rail *first = &msg->rails[0];

	udlink_msg_rails_publish(msg);
	if (!first->has_gid)
		return -EADDRNOTAVAIL;
	if (first->address.link == UDLINK_WIRE_INFINIBAND && !first->address.lid)
		return -ENETDOWN;
	udlink_reliable_describe(&msg->transfer.reliable, udlink_msg_wire_address(&arg->address));
	return 0;
}

static int udlink_msg_configure(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_transfer *transfer = &msg->transfer;
	struct udlink_msg_config *asked = &arg->config;
	struct udlink_rc *rc = &msg->channels.rc;

	if (asked->unexpected_bytes > UDLINK_MAX_BUDGET || asked->eager_max > UDLINK_WIRE_MAX_EAGER ||
	    (asked->rc_qps > UDLINK_MSG_MAX_RC_QPS && asked->rc_qps != UDLINK_MSG_NO_RC) ||
	    asked->reserved)
		return -EINVAL;
	transfer->budget = asked->unexpected_bytes ?: transfer->budget;
	transfer->eager_limit = asked->eager_max ?: transfer->eager_limit;
	if (asked->peer_timeout_ms)
		udlink_reliable_set_timeout(&transfer->reliable,
					    (u64)asked->peer_timeout_ms * NSEC_PER_MSEC);
	if (asked->rc_qps)
		udlink_rc_set_most(rc, asked->rc_qps == UDLINK_MSG_NO_RC ? 0 : asked->rc_qps);

	*asked = (struct udlink_msg_config) {
		.unexpected_bytes = transfer->budget,
		.eager_max = transfer->eager_limit,
		.peer_timeout_ms = div_u64(transfer->reliable.timeout, NSEC_PER_MSEC),
		.max_msg_size = UDLINK_WIRE_MAX_LENGTH,
		.rc_qps = rc->most ?: UDLINK_MSG_NO_RC,
	};
	return 0;
}

static int udlink_msg_peer_add(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	if (arg->peer.reserved)
		return -EINVAL;
	udlink_msg_rails_publish(msg);
	return udlink_peer_insert(&msg->transfer.reliable,
				  udlink_msg_wire_address(&arg->peer.address), &arg->peer.peer);
}

static int udlink_msg_peer_query(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_peer *peer = udlink_peer_get(&msg->transfer.reliable, arg->peer.peer);

	if (arg->peer.reserved)
		return -EINVAL;
	if (!peer)
		return -ENOENT;
	memset(&arg->peer.address, 0, sizeof(arg->peer.address));
	udlink_peer_describe(peer, udlink_msg_wire_address(&arg->peer.address));
	return 0;
}

static int udlink_msg_peer_remove(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_stream *stream = udlink_stream_get(&msg->transfer, arg->number);

	if (!stream)
		return -ENOENT;
	udlink_stream_forget(stream);
	return 0;
}

static int udlink_msg_populate(const struct udlink_msg_region *region, bool writable)
{
	if (region->flags || region->reserved || !region->len || region->len > UDLINK_WIRE_MAX_LENGTH)
		return -EINVAL;
	return udlink_memory_populate(region->buf, region->len, writable);
}

static int udlink_msg_touch(struct udlink_msg_service *msg, const union udlink_msg_argument *arg)
{
	return udlink_msg_populate(&arg->region, true);
}

static int udlink_msg_region_prepare(struct udlink_msg_service *msg, const union udlink_msg_argument *arg)
{
	return udlink_msg_populate(&arg->region, false);
}

static int udlink_msg_region_add(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	return udlink_region_create(&msg->memory, arg->region.buf, arg->region.len);
}

static int udlink_msg_region_remove(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	return udlink_region_destroy(&msg->memory, arg->number);
}

static int udlink_msg_exposure_add(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	return udlink_msg_expose(msg, &arg->exposure);
}

static int udlink_msg_exposure_remove(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	return udlink_msg_revoke(msg, arg->key);
}

static bool udlink_msg_taken(struct udlink_ep *ep, void *arg)
{
	return true;
}

static bool udlink_msg_drained(struct udlink_ep *ep, void *arg)
{
	const struct udlink_drain *drain = arg;

	return !drain->left;
}

static int udlink_msg_drain(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_msg_drain_args *args = &arg->drain;
	struct udlink_stream *stream = NULL;
	struct udlink_drain drain;
	int err, lost;

	if (args->reserved)
		return -EINVAL;
	args->deadline = args->deadline ?: udlink_ep_deadline(msg->ep, args->timeout_ns);
	/* Entries that wait for memory were sent before this call too. */
	err = udlink_ep_wait_for(msg->ep, udlink_msg_taken, NULL, args->deadline);
	if (err)
		return err;
	if (args->peer != UDLINK_PEER_ANY) {
		stream = udlink_stream_get(&msg->transfer, args->peer);
		if (!stream)
			return -ENOENT;
	}

	udlink_drain_start(&msg->transfer, &drain, stream);
	err = udlink_ep_wait_for(msg->ep, udlink_msg_drained, &drain, args->deadline);
	lost = udlink_drain_end(&msg->transfer, &drain);
	/* A loss is reported only once, so it goes before a signal. */
	return lost == -ETIME || READ_ONCE(msg->ep->error) ? err ?: lost : lost;
}

static int udlink_msg_room(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_stream *stream = udlink_stream_get(&msg->transfer, arg->number);
	struct udlink_ep *ep = msg->ep;

	if (msg->transfer.accepted_waiting + ep->held[UDLINK_KIND_SEND] >= ep->limits.max_sends)
		return 0;
	if (!stream || udlink_stream_modest(stream) || udlink_account_room(&ep->account))
		return 1;
	udlink_count(udlink_ep_tally(ep), UDLINK_C_MEMORY_WAITS);
	return 0;
}

static const struct udlink_msg_call udlink_msg_calls[] = {
	{ UDLINK_IOC_MSG_ADDRESS, udlink_msg_expect_visitors, udlink_msg_get_address },
	{ UDLINK_IOC_MSG_CONFIG, NULL, udlink_msg_configure },
	{ UDLINK_IOC_PEER_ADD, NULL, udlink_msg_peer_add },
	{ UDLINK_IOC_PEER_QUERY, NULL, udlink_msg_peer_query },
	{ UDLINK_IOC_PEER_REMOVE, NULL, udlink_msg_peer_remove },
	{ UDLINK_IOC_REGION_ADD, udlink_msg_region_prepare, udlink_msg_region_add },
	{ UDLINK_IOC_REGION_REMOVE, NULL, udlink_msg_region_remove },
	{ UDLINK_IOC_MSG_DRAIN, NULL, udlink_msg_drain },
	{ UDLINK_IOC_MSG_ROOM, NULL, udlink_msg_room },
	{ UDLINK_IOC_MSG_TOUCH, udlink_msg_touch, NULL },
	{ UDLINK_IOC_EXPOSE, NULL, udlink_msg_exposure_add },
	{ UDLINK_IOC_REVOKE, NULL, udlink_msg_exposure_remove },
};

static int udlink_msg_call_run(struct udlink_ep *ep, const struct udlink_msg_call *call,
			       union udlink_msg_argument *arg)
{
	int ret = call->prepare ? call->prepare(ep->service, arg) : 0;

	if (ret || !call->run)
		return ret;
	ret = udlink_ep_begin(ep);
	if (ret)
		return ret;
	ret = call->run(udlink_msg_enter(ep), arg);
	udlink_msg_leave(ep->service);
	udlink_ep_end(ep);
	return ret;
}

static long udlink_msg_call(struct udlink_ep *ep, const struct udlink_msg_call *call,
			    unsigned int cmd, void __user *user)
{
	size_t size = _IOC_SIZE(call->cmd);
	union udlink_msg_argument arg;
	int ret = 0;

	memset(&arg, 0, sizeof(arg));
	if (_IOC_DIR(cmd) & _IOC_WRITE)
		ret = udlink_ioctl_in(&arg, size, cmd, user);
	if (!ret)
		ret = udlink_msg_call_run(ep, call, &arg);
	/* A wait that starts again must find its deadline. */
	if ((!ret || ret == -ERESTARTNOHAND) && _IOC_DIR(cmd) & _IOC_READ)
		ret = udlink_ioctl_out(&arg, size, cmd, user) ?: ret;
	return ret;
}

long udlink_msg_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(udlink_msg_calls); i++)
		if (UDLINK_IOCTL(udlink_msg_calls[i].cmd) == UDLINK_IOCTL(cmd))
			return udlink_msg_call(ep, &udlink_msg_calls[i], cmd, arg);
	return -ENOTTY;
}
