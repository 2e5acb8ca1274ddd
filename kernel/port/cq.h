/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A CQ whose interrupt only kicks its rail's owner. The owner decides how long
 * to poll and when to arm, which ib_alloc_cq() would decide for us.
 */
#ifndef UDLINK_CQ_H
#define UDLINK_CQ_H

#include "port/rail.h"

#define UDLINK_CQ_BATCH	16

struct udlink_cq {
	struct udlink_rail *rail;
	struct ib_cq *ibcq;
	void (*complete)(struct udlink_cq *cq, const struct ib_wc *wc);
	bool armed;		/* the interrupt clears it */
	struct ib_wc batch[UDLINK_CQ_BATCH];
};

int __must_check udlink_cq_create(struct udlink_cq *cq, struct udlink_rail *rail, u32 entries,
				  void (*complete)(struct udlink_cq *cq, const struct ib_wc *wc));
void udlink_cq_destroy(struct udlink_cq *cq);

/* Takes at most @budget completions, and kicks the owner if it used that up. */
unsigned int udlink_cq_poll(struct udlink_cq *cq, unsigned int budget);
/* Returns whether the owner must poll once more, for what came too early to interrupt. */
bool udlink_cq_arm(struct udlink_cq *cq);

#endif
