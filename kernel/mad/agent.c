// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Every agent has one in ib_mad behind it, even on our own QP: that is
 * what makes the top half of its TIDs unique on the node.
 */
#include <linux/nospec.h>

#include "mad/mad.h"

#define UDLINK_AGENT_FLAGS	(UDLINK_AGENT_RMPP | UDLINK_AGENT_USER_RMPP | \
				 UDLINK_AGENT_ALT_QP | UDLINK_AGENT_SMI)
#define UDLINK_AGENT_ANY_RMPP	(UDLINK_AGENT_RMPP | UDLINK_AGENT_USER_RMPP)
/* ib_mad's own bounds, which it does not export. */
#define UDLINK_MAX_CLASS	0x4f
#define UDLINK_MAX_VERSION	0x82
#define UDLINK_MAX_OUI		0xffffff

static bool udlink_agent_serves(const struct udlink_agent_attr *attr)
{
	return attr->methods[0] || attr->methods[1];
}

static bool udlink_agent_class_ok(const struct udlink_agent_attr *attr)
{
	u8 class = attr->mgmt_class;

	if (!class)
		return !udlink_agent_serves(attr) && !(attr->flags & UDLINK_AGENT_USER_RMPP);
	if (attr->class_version > UDLINK_MAX_VERSION)
		return false;
	if (udlink_mad_class_is_smp(class))
		return true;
	if (class > UDLINK_MAX_CLASS || attr->flags & UDLINK_AGENT_SMI)
		return false;
	return !udlink_mad_class_has_oui(class) || attr->oui;
}

static bool udlink_agent_attr_ok(const struct udlink_agent_attr *attr)
{
	if (attr->flags & ~UDLINK_AGENT_FLAGS || attr->oui > UDLINK_MAX_OUI ||
	    memchr_inv(attr->reserved, 0, sizeof(attr->reserved)) || !udlink_agent_class_ok(attr))
		return false;
	if (attr->flags & UDLINK_AGENT_RMPP && attr->mgmt_class &&
	    !ib_is_mad_class_rmpp(attr->mgmt_class))
		return false;
	/* ib_cm answers to QP1, whichever QP asked. */
	return !(attr->flags & UDLINK_AGENT_ALT_QP) ||
	       (!(attr->flags & (UDLINK_AGENT_USER_RMPP | UDLINK_AGENT_SMI)) &&
		attr->mgmt_class != IB_MGMT_CLASS_CM);
}

static bool udlink_agent_clashes(const struct udlink_mad *mad, const struct udlink_agent_attr *attr)
{
	unsigned int id;

	for (id = 0; id < UDLINK_MAD_MAX_AGENTS; id++) {
		const struct udlink_mad_agent *other = mad->agents[id];

		if (udlink_agent_covers(other, attr->mgmt_class, attr->class_version, attr->oui) &&
		    (other->attr.methods[0] & attr->methods[0] ||
		     other->attr.methods[1] & attr->methods[1]))
			return true;
	}
	return false;
}

/* The QP is made now, in the user's system call, for any agent that may come to need it. */
static int udlink_agent_prepare_qp(struct udlink_mad *mad, const struct udlink_agent_attr *attr)
{
	if (attr->flags & UDLINK_AGENT_ALT_QP)
		return udlink_agent_clashes(mad, attr) ? -EADDRINUSE : udlink_own_open(mad);
	if (mad->rail->port->roce && mad->rail->port->has_ud && !(attr->flags & ~UDLINK_AGENT_RMPP))
		return udlink_own_open(mad);
	return 0;
}

static int udlink_agent_attach(struct udlink_mad_agent *agent)
{
	const struct udlink_agent_attr *attr = &agent->attr;
	const struct udlink_port *port = agent->mad->rail->port;
	bool claims = attr->flags & UDLINK_AGENT_USER_RMPP ||
		      (udlink_agent_serves(attr) && !(attr->flags & UDLINK_AGENT_ALT_QP));
	struct ib_mad_reg_req claim = {
		.mgmt_class = attr->mgmt_class,
		.mgmt_class_version = attr->class_version,
		.oui = { attr->oui >> 16, attr->oui >> 8, attr->oui },
	};

	bitmap_from_u64(claim.method_mask, attr->methods[0]);
	bitmap_from_u64(claim.method_mask + BITS_TO_LONGS(64), attr->methods[1]);

	agent->ib = ib_register_mad_agent(port->ibdev, port->num,
					  attr->flags & UDLINK_AGENT_SMI ? IB_QPT_SMI : IB_QPT_GSI,
					  claims ? &claim : NULL,
					  attr->flags & UDLINK_AGENT_RMPP ? IB_MGMT_RMPP_VERSION : 0,
					  udlink_shared_send_handler, udlink_shared_recv_handler, agent,
					  attr->flags & UDLINK_AGENT_USER_RMPP ? IB_MAD_USER_RMPP : 0);

	/* We have checked every other cause of ib_mad's one errno. */
	if (claims && agent->ib == ERR_PTR(-EINVAL))
		return -EADDRINUSE;
	return PTR_ERR_OR_ZERO(agent->ib);
}

static int udlink_agent_admit(const struct udlink_mad *mad, struct udlink_agent_attr *attr)
{
	int id;

	if (udlink_mad_class_is_smp(attr->mgmt_class))
		attr->flags |= UDLINK_AGENT_SMI;
	if (!udlink_agent_attr_ok(attr))
		return -EINVAL;

	if (mad->ep->query_only) {
		if (udlink_agent_serves(attr))
			return -EPERM;
		/* No query needs it, and ib_mad would answer segments on our behalf. */
		attr->flags &= ~UDLINK_AGENT_ANY_RMPP;
	}

	for (id = 0; id < UDLINK_MAD_MAX_AGENTS; id++)
		if (!mad->agents[id])
			return id;
	return -ENOSPC;
}

int udlink_agent_add(struct udlink_mad *mad, const struct udlink_agent_attr *attr)
{
	struct udlink_mad_agent *agent = kzalloc(sizeof(*agent), GFP_KERNEL_ACCOUNT);
	int id, err;

	if (!agent)
		return -ENOMEM;
	agent->mad = mad;
	agent->attr = *attr;
	INIT_LIST_HEAD(&agent->ops);

	id = udlink_agent_admit(mad, &agent->attr);
	agent->id = id;
	err = min(id, 0) ?: udlink_agent_prepare_qp(mad, &agent->attr) ?:
	      udlink_agent_attach(agent);
	if (err) {
		kfree(agent);
		return err;
	}

	mad->agents[id] = agent;
	return id;
}

struct udlink_mad_agent *udlink_agent_find(const struct udlink_mad *mad, u32 id)
{
	if (id >= UDLINK_MAD_MAX_AGENTS)
		return NULL;
	return mad->agents[array_index_nospec(id, UDLINK_MAD_MAX_AGENTS)];
}

void udlink_agent_remove(struct udlink_mad_agent *agent, int error)
{
	struct udlink_mad *mad = agent->mad;
	struct udlink_mad_op *op, *next;

	list_for_each_entry(op, &agent->ops, agent_node)
		op->abort = op->abort ?: error;

	/* Once this returns, all that ib_mad held for the agent is on the done list. */
	ib_unregister_mad_agent(agent->ib);
	udlink_shared_drain(mad);

	list_for_each_entry_safe(op, next, &agent->ops, agent_node) {
		udlink_mad_finish(op, error);
		cond_resched();
	}
	mad->agents[agent->id] = NULL;
	kfree(agent);
}
