// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Copying to and from the process's memory, by whoever holds the endpoint's lock.
 * Page faults are off, and a missing page is left to the pager.
 */
#include <linux/kthread.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/uaccess.h>

#include "compat/compat.h"
#include "message/internal.h"

/* A fault brings in this much, since the next segments will need it. */
#define UDLINK_FAULT_AHEAD	SZ_1M

struct udlink_access {
	u64 offset;
	void *data;		/* NULL only to see that the pages are there */
	u32 size;
	u64 limit;		/* of what the operation may touch */
};

int udlink_buffer_init(struct udlink_msg_service *msg, struct udlink_buffer *buffer,
		       const struct udlink_sqe *sqe, bool writable)
{
	struct udlink_region *region;

	buffer->start = u64_to_user_ptr(sqe->buf);
	buffer->writable = writable;
	INIT_LIST_HEAD(&buffer->fault_node);
	if (sqe->buf > ULONG_MAX || sqe->len > ULONG_MAX - sqe->buf)
		return -EFAULT;
	if (!sqe->region)
		return 0;

	region = udlink_region_get(msg, sqe->region, sqe->buf, sqe->len);
	if (IS_ERR(region))
		return PTR_ERR(region);
	buffer->region = region;
	return 0;
}

/* May be called again, and on a buffer that is all zero. */
void udlink_buffer_release(struct udlink_msg_service *msg, struct udlink_buffer *buffer)
{
	if (buffer->fault_size)
		udlink_pager_withdraw(&msg->pager, buffer);
	if (buffer->region)
		udlink_region_put(buffer->region);
	buffer->region = NULL;
}

/* In the owner's address space. Returns false if a page is missing. */
static bool udlink_buffer_touch(const struct udlink_buffer *buffer,
				const struct udlink_access *access)
{
	char __user *user = buffer->start + access->offset;
	size_t left;

	pagefault_disable();
	if (!access->data)
		left = buffer->writable ? fault_in_writeable(user, access->size) :
					  fault_in_readable(user, access->size);
	else if (buffer->writable)
		left = copy_to_user(user, access->data, access->size);
	else
		left = copy_from_user(access->data, user, access->size);
	pagefault_enable();
	return !left;
}

/* A kernel thread keeps the address space to the end of its round, since switching is slow. */
static int udlink_buffers_reach(struct udlink_msg_service *msg)
{
	struct mm_struct *mm = msg->ep->mm;

	if (current->mm == mm)
		return 0;
	/* Some other process is running the round. The work item can do this. */
	if (!(current->flags & PF_KTHREAD) || current->mm)
		return -ENOMEM;
	/* The process has exited, and the endpoint's close will end the operation. */
	if (!mmget_not_zero(mm))
		return -EAGAIN;

	kthread_use_mm(mm);
	msg->borrows_mm = true;
	return 0;
}

void udlink_buffers_end_round(struct udlink_msg_service *msg)
{
	if (!msg->borrows_mm)
		return;
	msg->borrows_mm = false;
	kthread_unuse_mm(msg->ep->mm);
	mmput_async(msg->ep->mm);
}

static int udlink_buffer_access(struct udlink_msg_service *msg, struct udlink_buffer *buffer,
				const struct udlink_access *access)
{
	int err;

	if (buffer->region) {
		if (access->data)
			udlink_region_copy(buffer->region,
					   (unsigned long)buffer->start + access->offset,
					   access->data, access->size, buffer->writable);
		return 0;
	}
	if (unlikely(buffer->bad))
		return -EFAULT;

	err = udlink_buffers_reach(msg);
	if (err || likely(udlink_buffer_touch(buffer, access)))
		return err;

	if (!list_empty(&buffer->fault_node))
		return -EAGAIN;
	buffer->fault_offset = access->offset;
	buffer->fault_size = min_t(u64, access->limit - access->offset,
				   max_t(u32, access->size, UDLINK_FAULT_AHEAD));
	return udlink_pager_ask(msg, buffer) ?: -EAGAIN;
}

int udlink_host_read(struct udlink_proto *proto, void *owner, u64 offset, void *data, u32 size)
{
	struct udlink_msg_op *send = owner;
	const struct udlink_access access = {
		.offset = offset,
		.data = data,
		.size = size,
		/* Until a grant, all that is known to be needed is what was asked for. */
		.limit = max(send->out->wanted, offset + size),
	};

	return udlink_buffer_access(udlink_msg_of(proto), &send->buffer, &access);
}

int udlink_host_write(struct udlink_proto *proto, struct udlink_posted *posted, u64 offset,
		      const void *data, u32 size)
{
	struct udlink_msg_op *recv = container_of(posted, struct udlink_msg_op, posted);
	const struct udlink_access access = {
		.offset = offset,
		.data = (void *)data,
		.size = size,
		.limit = posted->message->wanted,
	};

	return udlink_buffer_access(udlink_msg_of(proto), &recv->buffer, &access);
}
