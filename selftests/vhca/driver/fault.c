// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Faults that tests ask for, and faults that the adapter finds in its users. */
#include "vhca.h"

static bool vhca_fault_due(struct vhca_port *port, struct vhca_fault *fault)
{
	u32 percent = READ_ONCE(fault->percent);
	u32 times = READ_ONCE(fault->times);
	u32 skip = READ_ONCE(fault->skip);

	/* cmpxchg() lets a concurrent write through debugfs win. */
	if (skip) {
		cmpxchg(&fault->skip, skip, skip - 1);
		return false;
	}
	if (times) {
		cmpxchg(&fault->times, times, times - 1);
		return true;
	}
	return percent && prandom_u32_state(&port->random) % 100 < percent;
}

static bool vhca_fault_fires(struct vhca_port *port, enum vhca_fault_id id)
{
	struct vhca_fault *fault = &port->knobs.faults[id];

	lockdep_assert_held(&port->lock);
	if (!vhca_fault_due(port, fault))
		return false;
	fault->hits++;
	return true;
}

bool vhca_packet_fault_fires(struct vhca_port *port, const struct vhca_header *header,
			     enum vhca_fault_id id)
{
	if (vhca_qpn_is_special(header->sqpn) && READ_ONCE(port->knobs.spare_mads))
		return false;
	return vhca_fault_fires(port, id);
}

static bool vhca_call_fails(struct vhca_port *port, enum vhca_fault_id id)
{
	return vhca_fault_fires(port, id) || vhca_fault_fires(port, VHCA_FAULT_ANY_VERB);
}

/* ib_mad's posts are left alone: it never makes up for a receive that it lost. */
bool vhca_post_fails(struct vhca_qp *qp, enum vhca_fault_id id)
{
	return qp->ibqp.qp_type == IB_QPT_UD && vhca_call_fails(qp->port, id);
}

bool vhca_verb_fails(struct vhca_port *port, enum vhca_fault_id id)
{
	unsigned long flags;
	bool fails;

	spin_lock_irqsave(&port->lock, flags);
	fails = vhca_call_fails(port, id);
	spin_unlock_irqrestore(&port->lock, flags);
	return fails;
}

/* A consumer did something that some real adapter does not survive. */
void vhca_violation(struct vhca_port *port, const char *what)
{
	static DEFINE_RATELIMIT_STATE(limit, 5 * HZ, 3);

	vhca_count(port, VHCA_VIOLATIONS);
	WARN(!READ_ONCE(port->knobs.expect_violations) && __ratelimit(&limit),
	     "vhca%u: %s\n", port->index, what);
}
