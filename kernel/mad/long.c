// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MADs of more than one segment, from their arrival until the process fetches them. */
#include "mad/mad.h"

/* For each endpoint, in both directions together. */
#define UDLINK_LONG_MAX_COUNT	1024
#define UDLINK_LONG_MAX_BYTES	(256L << 20)

static void udlink_long_uncount(struct udlink_mad *mad, size_t len)
{
	atomic_dec(&mad->long_count);
	atomic_long_sub(len, &mad->long_bytes);
}

struct udlink_long_mad *udlink_long_alloc(struct udlink_mad *mad, size_t len)
{
	bool too_many = atomic_inc_return(&mad->long_count) > UDLINK_LONG_MAX_COUNT;
	bool too_much = atomic_long_add_return(len, &mad->long_bytes) > UDLINK_LONG_MAX_BYTES;
	struct udlink_long_mad *long_mad;

	if (too_many || too_much || len > UDLINK_MAD_MAX_SIZE) {
		udlink_long_uncount(mad, len);
		return ERR_PTR(-ENOBUFS);
	}

	long_mad = udlink_account_alloc_unlocked(&mad->ep->account, struct_size(long_mad, bytes, len));
	if (!long_mad) {
		udlink_long_uncount(mad, len);
		return ERR_PTR(-ENOMEM);
	}
	long_mad->len = len;
	long_mad->room = len;
	return long_mad;
}

void udlink_long_free(struct udlink_mad *mad, struct udlink_long_mad *long_mad)
{
	if (!long_mad)
		return;
	udlink_long_uncount(mad, long_mad->room);
	udlink_account_free_unlocked(&mad->ep->account, long_mad,
				     struct_size(long_mad, bytes, long_mad->room));
}

int udlink_long_grow(struct udlink_mad *mad, struct udlink_long_mad **long_mad, u64 len)
{
	struct udlink_long_mad *old = *long_mad, *grown;
	u32 room = old ? old->room : 0;

	if (len <= room)
		return 0;
	if (len > UDLINK_MAD_MAX_SIZE)
		return -ENOBUFS;
	grown = udlink_long_alloc(mad, max_t(u32, max_t(u32, len, UDLINK_MAD_SIZE),
					     min(2 * room, UDLINK_MAD_MAX_SIZE)));
	if (IS_ERR(grown))
		return PTR_ERR(grown);
	if (old)
		memcpy(grown->bytes, old->bytes, room);
	udlink_long_free(mad, old);
	*long_mad = grown;
	return 0;
}

int udlink_long_offer(struct udlink_mad_op *op)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	int err = xa_alloc_cyclic(&mad->unfetched, &op->op.cqe.handle, op->long_mad, xa_limit_31b,
				  &mad->next_handle, GFP_KERNEL);

	if (err < 0)
		return err;
	op->long_mad = NULL;
	op->op.cqe.flags |= UDLINK_CQE_LONG;
	return 0;
}

static long udlink_long_fetch(struct udlink_mad *mad, const struct udlink_mad_fetch_args *fetch)
	__must_hold(&mad->fetch_lock)
{
	struct udlink_long_mad *long_mad = xa_load(&mad->unfetched, fetch->handle);
	u32 len;

	if (!long_mad)
		return -ENOENT;
	len = long_mad->len;

	if (fetch->buf && fetch->len < len)
		return -ENOSPC;
	if (fetch->buf && copy_to_user(u64_to_user_ptr(fetch->buf), long_mad->bytes, len))
		return -EFAULT;

	udlink_long_free(mad, xa_erase(&mad->unfetched, fetch->handle));
	return len;
}

/* Works after the device has gone, too: the completion was a promise. */
long udlink_mad_ioctl_fetch(struct udlink_mad *mad, unsigned int cmd, void __user *arg)
{
	struct udlink_mad_fetch_args fetch;
	long result = udlink_ioctl_in(&fetch, sizeof(fetch), cmd, arg) ?:
		      mutex_lock_killable(&mad->fetch_lock);

	if (result)
		return result;
	result = udlink_long_fetch(mad, &fetch);
	mutex_unlock(&mad->fetch_lock);
	return result;
}

void udlink_long_free_unfetched(struct udlink_mad *mad)
{
	struct udlink_long_mad *long_mad;
	unsigned long handle;

	xa_for_each(&mad->unfetched, handle, long_mad)
		udlink_long_free(mad, long_mad);
	xa_destroy(&mad->unfetched);
}
