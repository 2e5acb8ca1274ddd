// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The setup ioctl: checks what is asked for, and hands out the descriptor. */
#include <linux/anon_inodes.h>
#include <linux/file.h>

#include "node/node.h"

#define UDLINK_SETUP_FLAGS	(UDLINK_SETUP_THREAD | UDLINK_SETUP_GID_INDEX | \
				 UDLINK_SETUP_NO_EVENTS | UDLINK_SETUP_NO_LOCAL | UDLINK_SETUP_INHERIT)

static bool udlink_size_ok(u32 *size, u32 fallback, u32 min, u32 max)
{
	*size = *size ?: fallback;
	return *size >= min && *size <= max;
}

static bool udlink_ring_size_ok(u32 *entries, u32 fallback)
{
	return udlink_size_ok(entries, fallback, 2, UDLINK_MAX_RING_ENTRIES) &&
	       is_power_of_2(*entries);
}

static bool udlink_setup_sizes_ok(struct udlink_setup *setup, const struct udlink_limits *defaults)
{
	return udlink_ring_size_ok(&setup->sq_entries, defaults->sq_entries) &&
	       udlink_ring_size_ok(&setup->cq_entries, defaults->cq_entries) &&
	       udlink_size_ok(&setup->max_sends, defaults->max_sends, 1, UDLINK_MAX_OPS) &&
	       udlink_size_ok(&setup->max_recvs, defaults->max_recvs, 1, UDLINK_MAX_OPS) &&
	       udlink_size_ok(&setup->rx_depth, defaults->rx_depth, UDLINK_MIN_RX_DEPTH,
			      UDLINK_MAX_RX_DEPTH);
}

static bool udlink_setup_fields_ok(const struct udlink_setup *setup,
				   const struct udlink_service_ops *ops)
{
	const size_t outputs = offsetof(struct udlink_setup, features);

	if (setup->flags & ~UDLINK_SETUP_FLAGS || setup->reserved ||
	    memchr_inv((const void *)setup + outputs, 0, sizeof(*setup) - outputs))
		return false;
	if (setup->gid_index && !(setup->flags & UDLINK_SETUP_GID_INDEX))
		return false;
	if ((setup->qkey && !ops->takes_qkey) || (setup->flags & UDLINK_SETUP_INHERIT && !ops->management))
		return false;
	if (setup->extra_rails >= UDLINK_MAX_RAILS ||
	    memchr_inv(setup->rail_fds + setup->extra_rails, 0,
		       sizeof(setup->rail_fds) - setup->extra_rails * sizeof(*setup->rail_fds)))
		return false;
	if (!ops->routes_itself)
		return !setup->sl && !setup->traffic_class && !setup->extra_rails;
	return setup->sl <= UDLINK_MAX_SL;
}

static int udlink_setup_check_rights(const struct udlink_setup *setup, struct udlink_port *port)
{
	if (setup->qkey & UDLINK_QKEY_CONTROLLED && !capable(CAP_NET_RAW))
		return -EPERM;
	if (setup->flags & UDLINK_SETUP_THREAD &&
	    !udlink_tunable(port, UDLINK_THREAD_UNPRIVILEGED) && !capable(CAP_SYS_NICE))
		return -EPERM;
	return 0;
}

int udlink_setup_check(struct udlink_setup *setup, const struct udlink_service_ops *ops,
		       struct udlink_port *port)
{
	if (!udlink_setup_fields_ok(setup, ops) || !udlink_setup_sizes_ok(setup, &ops->defaults))
		return -EINVAL;
	return udlink_setup_check_rights(setup, port);
}

int udlink_setup_install(struct udlink_setup *setup, const struct udlink_service_ops *ops,
			 struct udlink_port *const *ports, bool query_only, unsigned int cmd,
			 void __user *arg)
{
	struct udlink_ep *ep = udlink_ep_create(ops, ports, setup, query_only);
	int result;

	if (IS_ERR(ep))
		return PTR_ERR(ep);

	setup->slot_size = ops->slot_size;
	setup->features = query_only ? UDLINK_FEAT_QUERY_ONLY : 0;
	result = udlink_rings_create(ep, setup);
	if (result) {
		udlink_ep_put(ep);
		return result;
	}

	result = udlink_ep_open(ep, setup) ?: udlink_ioctl_out(setup, sizeof(*setup), cmd, arg) ?:
		 anon_inode_getfd("[udlink]", &udlink_ep_fops, ep, O_RDWR | O_CLOEXEC);
	if (result < 0)
		udlink_file_let_go(ep);
	return result;
}
