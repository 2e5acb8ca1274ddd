// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/jhash.h>

#include "port/port.h"

/* Hard interrupt context, and on soft-RoCE under the CQ's own lock. */
static void udlink_cq_interrupt(struct ib_cq *ibcq, void *context)
{
	struct udlink_cq *cq = context;

	WRITE_ONCE(cq->armed, false);
	udlink_rail_kick(cq->rail);
}

/*
 * The interrupt's processor also runs the owner's work item. No driver says where a
 * vector leads, but they spread theirs in this order.
 */
static u32 udlink_cq_vector(const struct udlink_rail *rail)
{
	const struct ib_device *ibdev = rail->port->ibdev;
	int home = ibdev->dev.parent ? dev_to_node(ibdev->dev.parent) : NUMA_NO_NODE;
	u32 count = ibdev->num_comp_vectors, vector, near = 0, chosen = rail->owner_id % count;

	/* Each of the near ones is as likely to be the last that is taken. */
	for (vector = 0; vector < count; vector++)
		if (cpu_to_node(cpumask_local_spread(vector, home)) == rail->numa_node &&
		    !(jhash_2words(rail->owner_id, vector, 0) % ++near))
			chosen = vector;
	return chosen;
}

int udlink_cq_create(struct udlink_cq *cq, struct udlink_rail *rail, u32 entries,
		     void (*complete)(struct udlink_cq *cq, const struct ib_wc *wc))
{
	struct ib_device *ibdev = rail->port->ibdev;
	struct ib_cq_init_attr attr = { .cqe = entries, .comp_vector = udlink_cq_vector(rail) };

	cq->rail = rail;
	cq->complete = complete;
	cq->ibcq = ib_create_cq(ibdev, udlink_cq_interrupt, NULL, cq, &attr);
	if (IS_ERR(cq->ibcq))
		return PTR_ERR(cq->ibcq);

	udlink_port_count(rail->port->counters, UDLINK_C_CQS, 1);
	return 0;
}

void udlink_cq_destroy(struct udlink_cq *cq)
{
	ib_destroy_cq(cq->ibcq);
	udlink_port_count(cq->rail->port->counters, UDLINK_C_CQS, -1);
}

unsigned int udlink_cq_poll(struct udlink_cq *cq, unsigned int budget)
{
	unsigned int found = 0;
	int polled, i;

	do {
		polled = udlink_cq_fetch(cq);
		for (i = 0; i < polled; i++, found++)
			cq->complete(cq, &cq->batch[i]);
	} while (polled == UDLINK_CQ_BATCH && found < budget);

	if (found >= budget)
		udlink_rail_kick(cq->rail);
	return found;
}

bool udlink_cq_arm(struct udlink_cq *cq)
{
	if (READ_ONCE(cq->armed))
		return false;

	/* Before the verb, since the interrupt may come at once. */
	smp_store_mb(cq->armed, true);
	udlink_count(&cq->rail->tally, UDLINK_C_CQ_REARMS);
	if (ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) <= 0)
		return false;

	/* bnxt_re does not arm a CQ that holds completions. */
	WRITE_ONCE(cq->armed, false);
	return true;
}
