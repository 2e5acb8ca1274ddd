// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The message service's own calls: addresses, peers, settings and regions. */
#include "message/internal.h"

#define UDLINK_MAX_BUDGET	BIT_ULL(40)

union udlink_msg_argument {
	struct udlink_msg_address address;
	struct udlink_msg_config config;
	struct udlink_msg_peer peer;
	struct udlink_msg_region region;
	u32 number;
};

struct udlink_msg_call {
	unsigned int cmd;
	bool unlocked;
	int (*run)(struct udlink_msg_service *msg, union udlink_msg_argument *arg);
};

static_assert(sizeof(struct udlink_wire_address) <= sizeof(struct udlink_msg_address));

static struct udlink_wire_address *udlink_msg_wire_address(struct udlink_msg_address *address)
{
	return (struct udlink_wire_address *)address->bytes;
}

static int udlink_msg_get_address(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	const struct udlink_msg_link *first = &msg->links[0];

	udlink_links_publish(msg);
	if (!first->has_gid)
		return -EADDRNOTAVAIL;
	if (first->address.link == UDLINK_WIRE_INFINIBAND && !first->address.lid)
		return -ENETDOWN;
	udlink_proto_address(&msg->proto, udlink_msg_wire_address(&arg->address));
	return 0;
}

static int udlink_msg_configure(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_proto_config config = msg->proto.config;
	struct udlink_msg_config *asked = &arg->config;

	if (asked->unexpected_bytes > UDLINK_MAX_BUDGET || asked->eager_max > UDLINK_WIRE_MAX_EAGER ||
	    (asked->rc_qps > UDLINK_MSG_MAX_RC_QPS && asked->rc_qps != UDLINK_MSG_NO_RC) ||
	    asked->reserved)
		return -EINVAL;
	config.budget = asked->unexpected_bytes ?: config.budget;
	config.eager_limit = asked->eager_max ?: config.eager_limit;
	config.timeout = (u64)asked->peer_timeout_ms * NSEC_PER_MSEC ?: config.timeout;
	config.lanes = asked->rc_qps == UDLINK_MSG_NO_RC ? 0 : asked->rc_qps ?: config.lanes;
	udlink_proto_configure(&msg->proto, &config);
	udlink_rc_tidy(msg);

	*asked = (struct udlink_msg_config) {
		.unexpected_bytes = config.budget,
		.eager_max = config.eager_limit,
		.peer_timeout_ms = div_u64(config.timeout, NSEC_PER_MSEC),
		.max_msg_size = UDLINK_WIRE_MAX_LENGTH,
		.rc_qps = config.lanes ?: UDLINK_MSG_NO_RC,
	};
	return 0;
}

static int udlink_msg_peer_add(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	if (arg->peer.reserved)
		return -EINVAL;
	udlink_links_publish(msg);
	return udlink_peer_insert(&msg->proto, udlink_msg_wire_address(&arg->peer.address),
				  &arg->peer.peer);
}

static int udlink_msg_peer_query(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_peer *peer = udlink_peer_get(&msg->proto, arg->peer.peer);

	if (arg->peer.reserved)
		return -EINVAL;
	if (!peer)
		return -ENOENT;
	memset(&arg->peer.address, 0, sizeof(arg->peer.address));
	udlink_peer_address(peer, udlink_msg_wire_address(&arg->peer.address));
	return 0;
}

static int udlink_msg_peer_remove(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	struct udlink_peer *peer = udlink_peer_get(&msg->proto, arg->number);

	if (!peer)
		return -ENOENT;
	udlink_peer_forget(peer);
	return 0;
}

static int udlink_msg_region_add(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	if (arg->region.flags || arg->region.reserved)
		return -EINVAL;
	return udlink_region_add(msg, arg->region.buf, arg->region.len);
}

static int udlink_msg_region_remove(struct udlink_msg_service *msg, union udlink_msg_argument *arg)
{
	return udlink_region_remove(msg, arg->number);
}

static const struct udlink_msg_call udlink_msg_calls[] = {
	{ .cmd = UDLINK_IOC_MSG_ADDRESS, .run = udlink_msg_get_address },
	{ .cmd = UDLINK_IOC_MSG_CONFIG, .run = udlink_msg_configure },
	{ .cmd = UDLINK_IOC_PEER_ADD, .run = udlink_msg_peer_add },
	{ .cmd = UDLINK_IOC_PEER_QUERY, .run = udlink_msg_peer_query },
	{ .cmd = UDLINK_IOC_PEER_REMOVE, .run = udlink_msg_peer_remove },
	{ .cmd = UDLINK_IOC_REGION_ADD, .run = udlink_msg_region_add, .unlocked = true },
	{ .cmd = UDLINK_IOC_REGION_REMOVE, .run = udlink_msg_region_remove, .unlocked = true },
};

static int udlink_msg_call_run(struct udlink_ep *ep, const struct udlink_msg_call *call,
			       union udlink_msg_argument *arg)
{
	int ret;

	if (call->unlocked)
		return call->run(ep->service, arg);

	ret = udlink_ep_begin(ep);
	if (ret)
		return ret;
	ret = call->run(ep->service, arg);
	udlink_ep_want_progress(ep);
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
	if (!ret && _IOC_DIR(cmd) & _IOC_READ)
		ret = udlink_ioctl_out(&arg, size, cmd, user);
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
