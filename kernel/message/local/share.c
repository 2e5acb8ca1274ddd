// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A sender that polls has nothing better to do than to help with its message. Its receiver
 * copies from the front and it from the back, until they meet. The receiver relies on
 * nothing that is not done: at worst both copy the same bytes to the same place.
 */
#include <linux/sched/mm.h>

#include "message/local/local.h"

bool udlink_share_open(struct udlink_share *share, const struct udlink_buffer *buffer, u64 offset,
		       u64 source, u32 size)
{
	bool vacant;

	spin_lock(&share->lock);
	vacant = !share->mm;
	if (vacant) {
		WRITE_ONCE(share->mm, buffer->memory->mm);
		share->serial++;
		share->from = source;
		share->to = (unsigned long)buffer->start + offset;
		WRITE_ONCE(share->front, 0);
		WRITE_ONCE(share->back, size);
	}
	spin_unlock(&share->lock);
	return vacant;
}

u32 udlink_share_close(struct udlink_share *share)
{
	u32 back;

	udlink_share_claim(share, U32_MAX);
	spin_lock(&share->lock);
	WRITE_ONCE(share->mm, NULL);
	back = share->back;
	spin_unlock(&share->lock);
	return back;
}

static bool udlink_share_has_step(const struct udlink_share *share)
	__must_hold(&share->lock)
{
	return share->mm && share->back >= (u64)READ_ONCE(share->front) + UDLINK_STEP_SIZE;
}

/* Pinning may sleep, so the share can close meanwhile. Only the copy is under the lock. */
bool udlink_share_help(struct udlink_share *share, struct mm_struct *own)
{
	struct udlink_step source, place;
	unsigned long from, to;
	struct mm_struct *mm;
	bool done = false;
	u64 serial;

	spin_lock(&share->lock);
	if (!udlink_share_has_step(share)) {
		spin_unlock(&share->lock);
		return false;
	}
	mm = share->mm;
	mmgrab(mm);
	serial = share->serial;
	from = share->from + share->back - UDLINK_STEP_SIZE;
	to = share->to + share->back - UDLINK_STEP_SIZE;
	spin_unlock(&share->lock);

	if (!udlink_step_pin(&source, own, from, false))
		goto drop;
	if (!udlink_step_pin(&place, mm, to, true))
		goto unpin;

	spin_lock(&share->lock);
	done = share->serial == serial && udlink_share_has_step(share);
	if (done) {
		udlink_step_copy(&place, &source);
		WRITE_ONCE(share->back, share->back - UDLINK_STEP_SIZE);
	}
	spin_unlock(&share->lock);

	udlink_step_unpin(&place, done);
unpin:
	udlink_step_unpin(&source, false);
drop:
	mmdrop(mm);
	return done;
}
