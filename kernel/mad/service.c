// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The MAD service as the endpoint sees it. */
#include "endpoint/straight.h"
#include "mad/mad.h"

static size_t udlink_mad_table_size(const struct udlink_mad *mad)
{
	return sizeof(*mad->by_tid) << mad->tid_bits;
}

static int udlink_mad_open(struct udlink_ep *ep, const struct udlink_setup *setup)
{
	struct udlink_mad *mad = kzalloc(sizeof(*mad), GFP_KERNEL_ACCOUNT);

	if (!mad)
		return -ENOMEM;
	ep->service = mad;

	mad->ep = ep;
	mad->rail = ep->rails[0];
	mad->window = min_t(u32, UDLINK_MAD_DEFAULT_WINDOW, ep->limits.max_sends);
	mad->next_tid = get_random_u32();
	INIT_LIST_HEAD(&mad->queue);
	INIT_LIST_HEAD(&mad->at_close);
	INIT_LIST_HEAD(&mad->segmenting);
	INIT_LIST_HEAD(&mad->assembling);
	INIT_LIST_HEAD(&mad->assembled);
	mad->secret = get_random_u32();
	timerqueue_init_head(&mad->timers);
	xa_init_flags(&mad->query.redirections, XA_FLAGS_ACCOUNT);
	init_llist_head(&mad->done);
	spin_lock_init(&mad->send_buf_lock);
	xa_init_flags(&mad->unfetched, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&mad->fetch_lock);

	mad->tid_bits = order_base_2(ep->limits.max_sends / 2 + 2);
	mad->by_tid = udlink_account_zalloc(&ep->account, udlink_mad_table_size(mad));
	return mad->by_tid ? udlink_table_init(&mad->assemblies, &ep->account, get_random_u64()) : -ENOMEM;
}

static void udlink_mad_free(struct udlink_ep *ep)
{
	struct udlink_mad *mad = ep->service;

	udlink_assemblers_destroy(mad);
	udlink_long_free_unfetched(mad);
	xa_destroy(&mad->query.redirections);
	udlink_account_free(&ep->account, mad->by_tid, udlink_mad_table_size(mad));
	kfree(mad);
}

static u64 udlink_mad_progress(struct udlink_ep *ep)
{
	struct udlink_mad *mad = ep->service;
	u64 deadline;

	udlink_shared_drain(mad);
	deadline = udlink_mad_run(mad);
	if (!list_empty(&mad->segmenting))
		udlink_segmenters_run(mad);
	return mad->nr_assemblies ? min(deadline, udlink_assemblers_expire(mad)) : deadline;
}

static void udlink_mad_rail_detach(struct udlink_rail *rail, int error)
{
	struct udlink_mad *mad = udlink_rail_ep(rail)->service;
	unsigned int id;

	for (id = 0; id < UDLINK_MAD_MAX_AGENTS; id++)
		if (mad->agents[id])
			udlink_agent_remove(mad->agents[id], error);
}

/* Nobody is left to read a reply, but what expects none should still go out. */
static enum udlink_linger udlink_mad_linger(struct udlink_ep *ep)
{
	struct udlink_mad *mad = ep->service;
	struct udlink_mad_op *op, *next;
	bool sending = false;
	unsigned int id;

	for (id = 0; id < UDLINK_MAD_MAX_AGENTS; id++) {
		if (!mad->agents[id])
			continue;
		list_for_each_entry_safe(op, next, &mad->agents[id]->ops, agent_node) {
			if (!op->timeout_ms)
				sending = true;
			else if (op->state != UDLINK_MAD_POSTED)
				udlink_mad_abort(op, -ESHUTDOWN);
		}
	}
	return sending ? UDLINK_LINGER_SENDS : UDLINK_LINGER_NO;
}

static int udlink_mad_cancel(struct udlink_op *op)
{
	return udlink_mad_abort(udlink_mad_op(op), -ECANCELED);
}

static void udlink_mad_release(struct udlink_op *op)
{
	udlink_long_free(op->ep->service, udlink_mad_op(op)->long_mad);
}

static long udlink_mad_ioctl_register(struct udlink_mad *mad, unsigned int cmd, void __user *arg)
{
	struct udlink_agent_attr attr;
	int result = udlink_ioctl_in(&attr, sizeof(attr), cmd, arg) ?: udlink_ep_begin(mad->ep);

	if (result)
		return result;
	result = udlink_agent_add(mad, &attr);
	udlink_ep_end(mad->ep);
	return result;
}

static long udlink_mad_ioctl_unregister(struct udlink_mad *mad, unsigned int cmd, void __user *arg)
{
	struct udlink_mad_agent *agent;
	u32 id;
	int err = udlink_ioctl_in(&id, sizeof(id), cmd, arg) ?: udlink_ep_begin(mad->ep);

	if (err)
		return err;
	agent = udlink_agent_find(mad, id);
	if (agent)
		udlink_agent_remove(agent, -ECANCELED);
	else
		err = -ENOENT;
	udlink_ep_end(mad->ep);
	return err;
}

static long udlink_mad_ioctl_window(struct udlink_mad *mad, unsigned int cmd, void __user *arg)
{
	struct udlink_ep *ep = mad->ep;
	u32 window;
	int err = udlink_ioctl_in(&window, sizeof(window), cmd, arg) ?: udlink_ep_begin(ep);

	if (err)
		return err;
	if (window)
		mad->window = min3(window, ep->limits.max_sends,
				   ep->query_only ? UDLINK_MAD_QUERY_WINDOW : U32_MAX);
	window = mad->window;
	udlink_ep_want_progress(ep);
	udlink_ep_end(ep);
	return window;
}

static long udlink_mad_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	switch (UDLINK_IOCTL(cmd)) {
	case UDLINK_IOCTL(UDLINK_IOC_AGENT_REGISTER):
		return udlink_mad_ioctl_register(ep->service, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_AGENT_UNREGISTER):
		return udlink_mad_ioctl_unregister(ep->service, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_MAD_WINDOW):
		return udlink_mad_ioctl_window(ep->service, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_MAD_SEND):
		return udlink_mad_ioctl_send(ep->service, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_MAD_FETCH):
		return udlink_mad_ioctl_fetch(ep->service, cmd, arg);
	default:
		return -ENOTTY;
	}
}

static const struct udlink_opdef udlink_mad_opdefs[] = {
	[UDLINK_OP_MAD_SEND] = {
		.kind = UDLINK_KIND_SEND,
		.flags = UDLINK_MAD_SEND_FLAGS,
		.fields = UDLINK_MAD_SEND_FIELDS,
		.submit = udlink_mad_submit,
	},
};

static unsigned int udlink_mad_take(struct udlink_ep *ep)
{
	return udlink_ep_take(ep, udlink_mad_opdefs, UDLINK_OP_MAD_SEND, UDLINK_OP_MAD_SEND);
}

const struct udlink_service_ops udlink_mad_service = {
	.id = UDLINK_SERVICE_MAD,
	.name = "mad",
	.management = true,
	.defaults = {
		.sq_entries = 256,
		.cq_entries = 1024,
		.max_sends = 16384,
		.max_recvs = 4096,
		.rx_depth = 256,
	},
	.slot_size = UDLINK_MAD_SIZE,
	.op_size = sizeof(struct udlink_mad_op),
	.opdefs = udlink_mad_opdefs,
	.nr_opdefs = ARRAY_SIZE(udlink_mad_opdefs),
	.take = udlink_mad_take,
	.open = udlink_mad_open,
	.progress = udlink_mad_progress,
	.cancel = udlink_mad_cancel,
	.release = udlink_mad_release,
	.rail_detach = udlink_mad_rail_detach,
	.close = udlink_mad_send_at_close,
	.linger = udlink_mad_linger,
	.free = udlink_mad_free,
	.ioctl = udlink_mad_ioctl,
};
