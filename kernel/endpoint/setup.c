// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The setup ioctl: checks what is asked for, and hands out the descriptor. */
#include <linux/anon_inodes.h>
#include <linux/file.h>

#include "endpoint/internal.h"
#include "port/addr.h"

#define UDLINK_SETUP_FLAGS	(UDLINK_SETUP_THREAD | UDLINK_SETUP_GID_INDEX | \
				 UDLINK_SETUP_NO_EVENTS)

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
	if (setup->qkey && !ops->takes_qkey)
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

static void udlink_setup_put_ports(struct udlink_port **ports)
{
	int i;

	for (i = 0; i < UDLINK_MAX_RAILS && ports[i]; i++)
		udlink_port_put(ports[i]);
}

/* The caller puts @ports, also after a failure. */
static int udlink_setup_get_ports(const struct udlink_setup *setup, struct udlink_port *first,
				  struct udlink_port **ports)
{
	int i, j, err;

	for (i = 0; i <= setup->extra_rails; i++) {
		struct udlink_port *port = i ? udlink_node_get_port(setup->rail_fds[i - 1]) :
					       udlink_port_get(first);

		if (IS_ERR(port))
			return PTR_ERR(port);
		ports[i] = port;

		for (j = 0; j < i; j++)
			if (ports[j] == port)
				return -EINVAL;

		/* Again, since a descriptor can travel to another namespace. */
		err = udlink_port_check_access(port, current->nsproxy->net_ns) ?:
		      udlink_port_update(port);
		if (err)
			return err;
	}
	return 0;
}

/* Takes over the reference to @ep. */
static int udlink_setup_install(struct udlink_ep *ep, const struct udlink_setup *setup,
				unsigned int cmd, void __user *arg)
{
	int fd = udlink_ioctl_out(setup, sizeof(*setup), cmd, arg) ?:
		 anon_inode_getfd("[udlink]", &udlink_ep_fops, ep, O_RDWR | O_CLOEXEC);

	if (fd < 0) {
		udlink_ep_shutdown_sync(ep);
		udlink_ep_put(ep);
	}
	return fd;
}

long udlink_ep_setup(struct udlink_port *port, const struct udlink_ep_rights *rights,
		     unsigned int cmd, void __user *arg)
{
	struct udlink_port *ports[UDLINK_MAX_RAILS] = {};
	const struct udlink_service_ops *ops;
	struct udlink_setup setup;
	struct udlink_ep *ep;
	int err;

	err = udlink_ioctl_in(&setup, sizeof(setup), cmd, arg);
	if (err)
		return err;

	ops = udlink_service_find(setup.service);
	if (!ops)
		return -EINVAL;
	if (ops->management != rights->management)
		return -EACCES;
	if (!udlink_setup_fields_ok(&setup, ops) || !udlink_setup_sizes_ok(&setup, &ops->defaults))
		return -EINVAL;

	err = udlink_setup_check_rights(&setup, port) ?: udlink_setup_get_ports(&setup, port, ports);
	ep = err ? ERR_PTR(err) : udlink_ep_create(ops, ports, &setup, rights->query_only);
	udlink_setup_put_ports(ports);

	return IS_ERR(ep) ? PTR_ERR(ep) : udlink_setup_install(ep, &setup, cmd, arg);
}
