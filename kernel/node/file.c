// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint's descriptor. */
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/seq_file.h>

#include "compat/compat.h"
#include "node/node.h"

#define UDLINK_ENTER_FLAGS (UDLINK_ENTER_WAKE_THREAD | UDLINK_ENTER_RESUMABLE | UDLINK_ENTER_RESUMED)

long udlink_ioctl_result(struct udlink_port *port, long result)
{
	if (unlikely(result < 0) && result != -ERESTARTNOHAND)
		udlink_port_count(port->counters, UDLINK_C_IOCTL_ERRORS, 1);
	return result;
}

static u32 udlink_ep_qpn(struct udlink_ep *ep, const struct udlink_rail *rail)
{
	u32 qpn;

	mutex_lock(&ep->lock);
	qpn = rail->qp ? rail->qp->ibqp->qp_num : 0;
	mutex_unlock(&ep->lock);
	return qpn;
}

long udlink_ioctl_query_port(struct udlink_port *port, struct udlink_ep *ep, unsigned int cmd,
			     void __user *arg)
{
	struct udlink_port_info info;
	int err, gid_index = -1;

	err = udlink_ioctl_in(&info, sizeof(info), cmd, arg);
	if (err)
		return err;
	if (info.rail >= (ep ? ep->nr_rails : 1))
		return -EINVAL;
	info = (struct udlink_port_info) { .rail = info.rail };

	if (ep) {
		const struct udlink_rail *rail = ep->rails[array_index_nospec(info.rail,
									      UDLINK_MAX_RAILS)];

		port = rail->port;
		gid_index = rail->gid_index;
		info.qpn = udlink_ep_qpn(ep, rail);
	}
	return udlink_port_query(port, gid_index, &info) ?:
	       udlink_ioctl_out(&info, sizeof(info), cmd, arg);
}

static u64 udlink_ep_counter(const struct udlink_ep *ep, u32 rail, enum udlink_counter_id id)
{
	unsigned int i;
	u64 sum = 0;

	if (id == UDLINK_C_MEMORY_BYTES)
		return rail == UDLINK_ALL_RAILS || !rail ? atomic_long_read(&ep->account.bytes) : 0;
	for (i = 0; i < ep->nr_rails; i++)
		if (rail == UDLINK_ALL_RAILS || rail == i)
			sum += udlink_tally_read(&ep->rails[i]->tally, id);
	return sum;
}

static long udlink_ioctl_get_counters(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	struct udlink_counter __user *counters;
	struct udlink_get_counters args;
	enum udlink_counter_id id;
	u32 count = 0;
	int err;

	err = udlink_ioctl_in(&args, sizeof(args), cmd, arg);
	if (err)
		return err;
	if (args.rail != UDLINK_ALL_RAILS && args.rail >= ep->nr_rails)
		return -EINVAL;
	counters = u64_to_user_ptr(args.counters);

	for (id = 0; id < UDLINK_NR_COUNTERS; id++) {
		struct udlink_counter counter = {
			.value = udlink_ep_counter(ep, args.rail, id),
			.flags = udlink_counter_defs[id].flags,
		};

		if (counter.flags & UDLINK_PORT_ONLY)
			continue;
		strscpy(counter.name, udlink_counter_defs[id].name, sizeof(counter.name));
		if (count < args.count && copy_to_user(&counters[count], &counter, sizeof(counter)))
			return -EFAULT;
		count++;
	}

	args.count = count;
	return udlink_ioctl_out(&args, sizeof(args), cmd, arg);
}

static long udlink_ioctl_enter(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	struct udlink_enter args;
	long result = udlink_ioctl_in(&args, sizeof(args), cmd, arg);

	if (result)
		return result;
	if (args.flags & ~UDLINK_ENTER_FLAGS || args.reserved ||
	    args.min_complete > ep->limits.cq_entries)
		return -EINVAL;

	result = udlink_ep_enter(ep, &args);
	if (result == -ERESTARTNOHAND && args.flags & UDLINK_ENTER_RESUMABLE &&
	    copy_to_user(arg, &args, sizeof(args)))
		return -EFAULT;
	return result;
}

static long udlink_ioctl_wake(struct udlink_ep *ep)
{
	int err = udlink_ep_begin(ep);

	if (err)
		return err;
	udlink_ep_raise(ep, 0, BIT(UDLINK_EVENT_WAKE));
	udlink_ep_end(ep);
	return 0;
}

static long udlink_ioctl_reset_qps(struct udlink_ep *ep)
{
	int err = udlink_ep_begin(ep);
	unsigned int i;

	if (err)
		return err;
	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->qp)
			udlink_qp_break(ep->rails[i]->qp);
	udlink_ep_end(ep);
	return 0;
}

static long udlink_ep_dispatch(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	if (unlikely(current->mm != ep->mm) && !ep->inherited)
		return -EPERM;

	switch (UDLINK_IOCTL(cmd)) {
	case UDLINK_IOCTL(UDLINK_IOC_ENTER):
		return udlink_ioctl_enter(ep, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_POLL):
		return (uintptr_t)arg > UDLINK_POLL_AGAIN ? -EINVAL : udlink_ep_poll(ep, !!arg);
	case UDLINK_IOCTL(UDLINK_IOC_WAKE):
		return udlink_ioctl_wake(ep);
	case UDLINK_IOCTL(UDLINK_IOC_RESET_QPS):
		return udlink_ioctl_reset_qps(ep);
	case UDLINK_IOCTL(UDLINK_IOC_QUERY_PORT):
		return udlink_ioctl_query_port(NULL, ep, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_GET_COUNTERS):
		return udlink_ioctl_get_counters(ep, cmd, arg);
	case UDLINK_IOCTL(UDLINK_IOC_SHUTDOWN):
		udlink_ep_close_sync(ep);
		return 0;
	default:
		return ep->ops->ioctl ? ep->ops->ioctl(ep, cmd, arg) : -ENOTTY;
	}
}

static noinline long udlink_ep_other_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	return udlink_ioctl_result(ep->rails[0]->port, udlink_ep_dispatch(ep, cmd, arg));
}

static long udlink_ep_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct udlink_ep *ep = file->private_data;

	if (likely(cmd == UDLINK_IOC_POLL && arg == UDLINK_POLL_AGAIN && current->mm == ep->mm))
		return udlink_ep_poll_again(ep);
	return udlink_ep_other_ioctl(ep, cmd, (void __user *)arg);
}

static __poll_t udlink_ep_file_poll(struct file *file, struct poll_table_struct *table)
{
	struct udlink_ep *ep = file->private_data;
	/* Submitting never waits. */
	__poll_t ready = EPOLLOUT | EPOLLWRNORM;

	poll_wait(file, &ep->watchers, table);
	udlink_ep_watch(ep);

	if (udlink_ep_unread(ep) || READ_ONCE(ep->backlogged))
		ready |= EPOLLIN | EPOLLRDNORM;
	if (READ_ONCE(ep->error) || READ_ONCE(ep->closing))
		ready |= EPOLLIN | EPOLLRDNORM | EPOLLERR;
	return ready;
}

/*
 * As a rule a child can keep the descriptor open, but not the mapping. So the mapping is
 * what ties an endpoint to its address space.
 */
static void udlink_ep_vma_open(struct vm_area_struct *vma)
{
	struct udlink_ep *ep = vma->vm_private_data;

	if (vma->vm_mm == ep->mm)
		atomic_inc(&ep->mappings);
}

static void udlink_ep_vma_close(struct vm_area_struct *vma)
{
	struct udlink_ep *ep = vma->vm_private_data;

	if (vma->vm_mm == ep->mm && atomic_dec_and_test(&ep->mappings) && !ep->inherited)
		udlink_ep_close(ep);
}

static vm_fault_t udlink_ep_vma_fault(struct vm_fault *fault)
{
	fault->page = udlink_rings_page(fault->vma->vm_private_data, fault->pgoff);
	if (IS_ERR(fault->page))
		return vmf_error(PTR_ERR(fault->page));
	get_page(fault->page);
	return 0;
}

static const struct vm_operations_struct udlink_ep_vm_ops = {
	.fault = udlink_ep_vma_fault,
	.open = udlink_ep_vma_open,
	.close = udlink_ep_vma_close,
};

static int udlink_ep_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct udlink_ep *ep = file->private_data;

	if (vma->vm_mm != ep->mm)
		return -EPERM;
	if (vma->vm_pgoff || vma->vm_end - vma->vm_start != ep->rings.map_size ||
	    !(vma->vm_flags & VM_SHARED))
		return -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP | (ep->inherited ? 0 : VM_DONTCOPY));
	vma->vm_private_data = ep;
	vma->vm_ops = &udlink_ep_vm_ops;
	udlink_ep_vma_open(vma);
	return 0;
}

void udlink_file_let_go(struct udlink_ep *ep)
{
	udlink_ep_close_sync(ep);
	udlink_rings_destroy(ep);
	udlink_ep_put(ep);
}

static int udlink_ep_file_release(struct inode *inode, struct file *file)
{
	udlink_file_let_go(file->private_data);
	return 0;
}

static void udlink_ep_show_fdinfo(struct seq_file *seq, struct file *file)
{
	struct udlink_ep *ep = file->private_data;
	enum udlink_counter_id id;
	unsigned int i;

	seq_printf(seq, "endpoint:\t%u\nservice:\t%s\n", ep->id, ep->ops->name);
	for (i = 0; i < ep->nr_rails; i++)
		seq_printf(seq, "rail%u:\tudlink%u qpn %u\n", i, ep->rails[i]->port->index,
			   udlink_ep_qpn(ep, ep->rails[i]));

	for (id = 0; id < UDLINK_NR_COUNTERS; id++)
		if (!(udlink_counter_defs[id].flags & UDLINK_PORT_ONLY))
			seq_printf(seq, "%s:\t%llu\n", udlink_counter_defs[id].name,
				   udlink_ep_counter(ep, UDLINK_ALL_RAILS, id));
}

const struct file_operations udlink_ep_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = udlink_ep_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = udlink_ep_file_poll,
	.mmap = udlink_ep_mmap,
	.release = udlink_ep_file_release,
	.show_fdinfo = udlink_ep_show_fdinfo,
};
