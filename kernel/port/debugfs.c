// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/debugfs.h>
#include <linux/fault-inject.h>
#include <linux/seq_file.h>

#include "port/port.h"

static struct dentry *udlink_debugfs_root;

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
static struct fault_attr udlink_faults[UDLINK_NR_FAULTS] = {
	[UDLINK_FAULT_POOL_REFILL] = FAULT_ATTR_INITIALIZER,
	[UDLINK_FAULT_AH_CREATE] = FAULT_ATTR_INITIALIZER,
};

bool udlink_should_fail(enum udlink_fault fault)
{
	return should_fail(&udlink_faults[fault], 1);
}

static void udlink_debugfs_add_faults(void)
{
	static const char * const names[UDLINK_NR_FAULTS] = {
		[UDLINK_FAULT_POOL_REFILL] = "fail_pool_refill",
		[UDLINK_FAULT_AH_CREATE] = "fail_ah_create",
	};
	int i;

	for (i = 0; i < UDLINK_NR_FAULTS; i++) {
		udlink_faults[i].verbose = 0;
		fault_create_debugfs_attr(names[i], udlink_debugfs_root, &udlink_faults[i]);
	}
}
#else
static void udlink_debugfs_add_faults(void)
{
}
#endif

/* The MAC is the one that the handle was made with: not every driver reports it back. */
static void udlink_debugfs_show_dest(struct seq_file *file, struct udlink_dest *dest)
{
	seq_printf(file, "dgid=%pI6c lid=%u sl=%u path_bits=%u tclass=%u flow_label=%u",
		   dest->key.dgid.raw, dest->key.dlid, dest->key.sl, dest->key.path_bits,
		   dest->key.traffic_class, dest->key.flow_label);
	seq_printf(file, " hop_limit=%u refs=%u", dest->key.hop_limit,
		   refcount_read(&dest->refs) - 1);

	if (dest->ah->sgid_attr)
		seq_printf(file, " sgid=%pI6c sgid_index=%u", dest->ah->sgid_attr->gid.raw,
			   dest->ah->sgid_attr->index);
	if (dest->ah->type == RDMA_AH_ATTR_TYPE_ROCE)
		seq_printf(file, " dmac=%pM", dest->dmac);
	seq_putc(file, '\n');
}

static int udlink_destinations_show(struct seq_file *file, void *unused)
{
	struct udlink_port *port = file->private;
	struct udlink_dest *dest;
	unsigned int i;

	rcu_read_lock();
	hash_for_each_rcu(port->dests.by_key, i, dest, by_key) {
		/* Pairs with the release in udlink_dest_resolved(). */
		if (!smp_load_acquire(&dest->ready) || !refcount_inc_not_zero(&dest->refs))
			continue;
		udlink_debugfs_show_dest(file, dest);
		udlink_dest_put(dest);
	}
	rcu_read_unlock();
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(udlink_destinations);

void udlink_debugfs_add(struct udlink_port *port)
{
	char name[16];

	snprintf(name, sizeof(name), "udlink%u", port->index);
	port->debugfs = debugfs_create_dir(name, udlink_debugfs_root);
	debugfs_create_file("destinations", 0400, port->debugfs, port, &udlink_destinations_fops);
}

void udlink_debugfs_remove(struct udlink_port *port)
{
	debugfs_remove_recursive(port->debugfs);
}

void udlink_debugfs_init(void)
{
	udlink_debugfs_root = debugfs_create_dir("udlink", NULL);
	udlink_debugfs_add_faults();
}

void udlink_debugfs_exit(void)
{
	debugfs_remove_recursive(udlink_debugfs_root);
}
