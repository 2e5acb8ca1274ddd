// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* /sys/kernel/debug/vhca/vhcaN/, which Documentation/vhca.md describes. */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "vhca.h"

static struct dentry *vhca_debugfs_root;

static const char *const vhca_fault_names[VHCA_FAULTS] = {
	[VHCA_FAULT_DROP] = "drop",
	[VHCA_FAULT_DUPLICATE] = "duplicate",
	[VHCA_FAULT_REORDER] = "reorder",
	[VHCA_FAULT_SEND_ERROR] = "send_error",
	[VHCA_FAULT_ALLOC_PD] = "alloc_pd",
	[VHCA_FAULT_CREATE_CQ] = "create_cq",
	[VHCA_FAULT_CREATE_QP] = "create_qp",
	[VHCA_FAULT_MODIFY_QP] = "modify_qp",
	[VHCA_FAULT_CREATE_AH] = "create_ah",
	[VHCA_FAULT_POST_SEND] = "post_send",
	[VHCA_FAULT_POST_RECV] = "post_recv",
	[VHCA_FAULT_ANY_VERB] = "any_verb",
};

static const char *const vhca_counter_names[VHCA_COUNTERS] = {
	[VHCA_LIVE_PD] = "live_pd",
	[VHCA_LIVE_CQ] = "live_cq",
	[VHCA_LIVE_QP] = "live_qp",
	[VHCA_LIVE_MR] = "live_mr",
	[VHCA_LIVE_AH] = "live_ah",
	[VHCA_AH_CREATED] = "ah_created",
	[VHCA_TX_PACKETS] = "tx_packets",
	[VHCA_TX_BYTES] = "tx_bytes",
	[VHCA_TX_PORT_DOWN] = "tx_port_down",
	[VHCA_TX_NO_ROUTE] = "tx_no_route",
	[VHCA_TX_ERRORS] = "tx_errors",
	[VHCA_RX_PACKETS] = "rx_packets",
	[VHCA_RX_BYTES] = "rx_bytes",
	[VHCA_RX_PORT_DOWN] = "rx_port_down",
	[VHCA_RX_NO_QP] = "rx_no_qp",
	[VHCA_RX_NO_BUFFER] = "rx_no_buffer",
	[VHCA_RX_BAD_PKEY] = "rx_bad_pkey",
	[VHCA_RX_BAD_QKEY] = "rx_bad_qkey",
	[VHCA_RX_BAD_GID] = "rx_bad_gid",
	[VHCA_RX_BAD_LENGTH] = "rx_bad_length",
	[VHCA_QUEUE_OVERFLOWS] = "queue_overflows",
	[VHCA_INTERRUPTS] = "interrupts",
	[VHCA_VIOLATIONS] = "violations",
};

static const struct {
	const char *name;
	enum ib_event_type type;
} vhca_events[] = {
	{ "port_active", IB_EVENT_PORT_ACTIVE },
	{ "port_err", IB_EVENT_PORT_ERR },
	{ "lid_change", IB_EVENT_LID_CHANGE },
	{ "pkey_change", IB_EVENT_PKEY_CHANGE },
	{ "gid_change", IB_EVENT_GID_CHANGE },
	{ "sm_change", IB_EVENT_SM_CHANGE },
	{ "client_reregister", IB_EVENT_CLIENT_REREGISTER },
	{ "device_fatal", IB_EVENT_DEVICE_FATAL },
};

static int vhca_counter_get(void *counter, u64 *value)
{
	*value = atomic64_read(counter);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_counter_fops, vhca_counter_get, NULL, "%llu\n");

static int vhca_present_get(void *data, u64 *value)
{
	struct vhca_port *port = data;

	*value = !!READ_ONCE(port->dev);
	return 0;
}

static int vhca_present_set(void *port, u64 value)
{
	return vhca_set_present(port, value);
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_present_fops, vhca_present_get, vhca_present_set, "%llu\n");

static int vhca_link_down_get(void *data, u64 *value)
{
	struct vhca_port *port = data;

	*value = READ_ONCE(port->link_down);
	return 0;
}

static int vhca_link_down_set(void *port, u64 value)
{
	vhca_port_set_link_down(port, value);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_link_down_fops, vhca_link_down_get, vhca_link_down_set, "%llu\n");

static int vhca_mtu_get(void *data, u64 *value)
{
	struct vhca_port *port = data;

	*value = ib_mtu_enum_to_int(READ_ONCE(port->config.mtu));
	return 0;
}

static int vhca_mtu_set(void *port, u64 value)
{
	return vhca_port_set_mtu(port, value);
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_mtu_fops, vhca_mtu_get, vhca_mtu_set, "%llu\n");

static int vhca_stall_get(void *data, u64 *value)
{
	struct vhca_port *port = data;

	*value = READ_ONCE(port->knobs.stall);
	return 0;
}

static int vhca_stall_set(void *data, u64 value)
{
	struct vhca_port *port = data;

	WRITE_ONCE(port->knobs.stall, !!value);
	vhca_kick(port);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_stall_fops, vhca_stall_get, vhca_stall_set, "%llu\n");

static int vhca_rate_get(void *data, u64 *value)
{
	struct vhca_port *port = data;

	*value = READ_ONCE(port->knobs.rate);
	return 0;
}

static int vhca_rate_set(void *data, u64 value)
{
	struct vhca_port *port = data;

	/* The old rate may have booked the wire far ahead. */
	spin_lock_irq(&port->engine_lock);
	port->knobs.rate = value;
	port->busy_until = ktime_get();
	spin_unlock_irq(&port->engine_lock);
	vhca_kick(port);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_rate_fops, vhca_rate_get, vhca_rate_set, "%llu\n");

static int vhca_seed_set(void *data, u64 value)
{
	struct vhca_port *port = data;

	spin_lock_irq(&port->lock);
	prandom_seed_state(&port->random, value);
	spin_unlock_irq(&port->lock);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_seed_fops, NULL, vhca_seed_set, "%llu\n");

static int vhca_break_qp_set(void *port, u64 qpn)
{
	return qpn > VHCA_MAX_QPN ? -EINVAL : vhca_qp_break(port, qpn);
}
DEFINE_DEBUGFS_ATTRIBUTE(vhca_break_qp_fops, NULL, vhca_break_qp_set, "%llu\n");

static ssize_t vhca_profile_write(struct file *file, const char __user *buf, size_t size, loff_t *pos)
{
	char name[32] = {};
	ssize_t taken = simple_write_to_buffer(name, sizeof(name) - 1, &(loff_t){ 0 }, buf, size);

	return taken < 0 ? taken : vhca_set_profile(file->private_data, name) ?: size;
}

static const struct file_operations vhca_profile_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = vhca_profile_write,
};

static ssize_t vhca_event_write(struct file *file, const char __user *buf, size_t size,
				loff_t *pos)
{
	char name[32] = {};
	ssize_t taken = simple_write_to_buffer(name, sizeof(name) - 1, &(loff_t){ 0 }, buf, size);
	size_t i;

	if (taken < 0)
		return taken;
	for (i = 0; i < ARRAY_SIZE(vhca_events); i++) {
		if (sysfs_streq(name, vhca_events[i].name)) {
			vhca_port_raise(file->private_data, vhca_events[i].type);
			return size;
		}
	}
	return -EINVAL;
}

static const struct file_operations vhca_event_fops = {
	.owner = THIS_MODULE,
	.open = simple_open,
	.write = vhca_event_write,
};

static int vhca_ahs_show(struct seq_file *seq, void *unused)
{
	struct vhca_port *port = seq->private;
	struct vhca_ah *ah;

	spin_lock_irq(&port->lock);
	list_for_each_entry(ah, &port->ahs, link) {
		const struct ib_global_route *grh = rdma_ah_read_grh(&ah->attr);

		seq_printf(seq, "dlid=%u sl=%u path_bits=%u rate=%u sends=%u",
			   rdma_ah_get_dlid(&ah->attr), rdma_ah_get_sl(&ah->attr),
			   rdma_ah_get_path_bits(&ah->attr), rdma_ah_get_static_rate(&ah->attr),
			   ah->sends);
		if (rdma_ah_get_ah_flags(&ah->attr) & IB_AH_GRH)
			seq_printf(seq, " dgid=%pI6c hop_limit=%u traffic_class=%u flow_label=%u",
				   grh->dgid.raw, grh->hop_limit, grh->traffic_class,
				   grh->flow_label);
		seq_putc(seq, '\n');
	}
	spin_unlock_irq(&port->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhca_ahs);

static int vhca_qps_show(struct seq_file *seq, void *unused)
{
	static const char *const states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };
	struct vhca_port *port = seq->private;
	struct vhca_qp *qp;
	unsigned long qpn;

	spin_lock_irq(&port->lock);
	xa_for_each(&port->qps, qpn, qp)
		seq_printf(seq, "qpn=%lu state=%s qkey=%#x pkey_index=%u sends=%u/%u receives=%u/%u vector=%u\n",
			   qpn, states[qp->state], qp->qkey, qp->pkey_index,
			   qp->sq.posted - qp->sq.retired, qp->sq.depth,
			   qp->rq.posted - qp->rq.executed, qp->rq.depth,
			   to_vhca_cq(qp->ibqp.recv_cq)->vector);
	spin_unlock_irq(&port->lock);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vhca_qps);

static void vhca_debugfs_add_faults(struct vhca_port *port, struct dentry *parent)
{
	unsigned int i;

	for (i = 0; i < VHCA_FAULTS; i++) {
		struct dentry *dir = debugfs_create_dir(vhca_fault_names[i], parent);
		struct vhca_fault *fault = &port->knobs.faults[i];

		debugfs_create_u32("skip", 0600, dir, &fault->skip);
		debugfs_create_u32("times", 0600, dir, &fault->times);
		debugfs_create_u32("percent", 0600, dir, &fault->percent);
		debugfs_create_u32("hits", 0600, dir, &fault->hits);
	}
}

static void vhca_debugfs_add_counters(struct vhca_port *port, struct dentry *dir)
{
	unsigned int i;

	for (i = 0; i < VHCA_COUNTERS; i++)
		debugfs_create_file_unsafe(vhca_counter_names[i], 0444, dir, &port->counters[i],
					   &vhca_counter_fops);
}

static void vhca_debugfs_add_port(struct vhca_port *port)
{
	struct vhca_knobs *knobs = &port->knobs;
	char name[IB_DEVICE_NAME_MAX];
	struct dentry *dir;

	snprintf(name, sizeof(name), "vhca%u", port->index);
	dir = debugfs_create_dir(name, vhca_debugfs_root);

	debugfs_create_u32("max_ah", 0600, dir, &knobs->max_ah);
	debugfs_create_u32("delay_us", 0600, dir, &knobs->delay_us);
	debugfs_create_u32("reorder_us", 0600, dir, &knobs->reorder_us);
	debugfs_create_bool("silent", 0600, dir, &knobs->silent);
	debugfs_create_bool("spare_mads", 0600, dir, &knobs->spare_mads);
	debugfs_create_bool("no_agent", 0600, dir, &knobs->no_agent);
	debugfs_create_bool("expect_violations", 0600, dir, &knobs->expect_violations);
	debugfs_create_file_unsafe("present", 0600, dir, port, &vhca_present_fops);
	debugfs_create_file_unsafe("link_down", 0600, dir, port, &vhca_link_down_fops);
	debugfs_create_file_unsafe("mtu", 0600, dir, port, &vhca_mtu_fops);
	debugfs_create_file_unsafe("stall", 0600, dir, port, &vhca_stall_fops);
	debugfs_create_file_unsafe("rate", 0600, dir, port, &vhca_rate_fops);
	debugfs_create_file_unsafe("seed", 0200, dir, port, &vhca_seed_fops);
	debugfs_create_file_unsafe("break_qp", 0200, dir, port, &vhca_break_qp_fops);
	debugfs_create_file("event", 0200, dir, port, &vhca_event_fops);
	debugfs_create_file("profile", 0200, dir, port, &vhca_profile_fops);
	debugfs_create_file("ahs", 0444, dir, port, &vhca_ahs_fops);
	debugfs_create_file("qps", 0444, dir, port, &vhca_qps_fops);
	vhca_debugfs_add_faults(port, debugfs_create_dir("faults", dir));
	vhca_debugfs_add_counters(port, debugfs_create_dir("counters", dir));
}

void vhca_debugfs_init(void)
{
	struct vhca_port *port;

	vhca_debugfs_root = debugfs_create_dir("vhca", NULL);
	vhca_for_each_port(port)
		vhca_debugfs_add_port(port);
}

void vhca_debugfs_exit(void)
{
	debugfs_remove(vhca_debugfs_root);
}
