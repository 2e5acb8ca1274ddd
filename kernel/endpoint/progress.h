/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * For those who run rounds.
 *
 * An attendant is a thread that has promised to look at UDLINK_EP_KICKED before
 * it leaves. A kick wakes the attendants, or queues the work item if there are
 * none, so a waiting thread is woken by the interrupt itself.
 */
#ifndef UDLINK_PROGRESS_H
#define UDLINK_PROGRESS_H

#include "endpoint/internal.h"
#include "port/qp.h"

static inline struct udlink_qp *udlink_ep_qp_from(const struct udlink_ep *ep, unsigned int rail)
{
	for (; rail < ep->nr_rails; rail++)
		if (ep->rails[rail]->qp)
			return ep->rails[rail]->qp;
	return NULL;
}

#define udlink_for_each_qp(ep, qp) \
	for (qp = udlink_ep_qp_from(ep, 0); qp; qp = udlink_ep_qp_from(ep, qp->rail->index + 1))

static inline bool udlink_ep_kicked(const struct udlink_ep *ep)
{
	return test_bit(UDLINK_EP_KICKED, &ep->bits);
}

static inline void udlink_ep_attend(struct udlink_ep *ep)
{
	atomic_inc(&ep->attendants);
}

void udlink_ep_leave(struct udlink_ep *ep);

/* Gives every source one turn. Returns how much there was to do. */
unsigned int udlink_ep_round(struct udlink_ep *ep) __must_hold(&ep->lock);
/* Arms the CQs, and takes what came meanwhile. Anything later comes with a kick. */
unsigned int udlink_ep_arm(struct udlink_ep *ep) __must_hold(&ep->lock);
/* For a polling thread that leaves. False if it has to arm after all. */
bool udlink_ep_hand_over(struct udlink_ep *ep) __must_hold(&ep->lock);

#endif
