// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A channel's QP and regions count against the owner's rdma cgroup, also when a worker
 * opens it. That controller can only charge current. So the owner's call that submits
 * a large operation pays for a channel in advance, until that operation ends.
 */
#include <linux/cgroup.h>
#include <linux/cgroup_rdma.h>
#include <linux/sched/task.h>

#include "message/rc/rc.h"

#ifdef CONFIG_CGROUP_RDMA
/* Whether current is in the owner's cgroup, and whether that is the root, as a worker's is. */
static bool udlink_rc_can_charge(const struct udlink_rc_host *host, bool *root)
{
	struct cgroup_subsys_state *css;
	bool same;

	rcu_read_lock();
	css = task_css(host->owner, rdma_cgrp_id);
	same = css == task_css(current, rdma_cgrp_id);
	*root = !css->parent;
	rcu_read_unlock();
	return same;
}

static bool udlink_rc_charge_object(struct udlink_rc_charge *charge)
{
	return !rdmacg_try_charge(&charge->cgroups[charge->count], &charge->ibdev->cg_device,
				  RDMACG_RESOURCE_HCA_OBJECT);
}

static void udlink_rc_uncharge_object(struct udlink_rc_charge *charge)
{
	rdmacg_uncharge(charge->cgroups[charge->count], &charge->ibdev->cg_device,
			RDMACG_RESOURCE_HCA_OBJECT);
}
#else
static bool udlink_rc_can_charge(const struct udlink_rc_host *host, bool *root)
{
	*root = true;
	return true;
}

static bool udlink_rc_charge_object(struct udlink_rc_charge *charge)
{
	return true;
}

static void udlink_rc_uncharge_object(struct udlink_rc_charge *charge)
{
}
#endif

/* @charge may be NULL. */
void udlink_rc_uncharge(struct udlink_rc_host *host, struct udlink_rc_charge *charge)
{
	while (charge && charge->count--)
		udlink_rc_uncharge_object(charge);
	udlink_account_free(host->rc.account, charge, sizeof(*charge));
}

static struct udlink_rc_charge *udlink_rc_charge_current(struct udlink_rc_host *host, u32 rail)
{
	struct udlink_rc_charge *charge = udlink_account_zalloc(host->rc.account, sizeof(*charge));

	if (!charge)
		return NULL;
	charge->ibdev = host->rails[rail]->port->ibdev;
	while (charge->count < UDLINK_RC_OBJECTS && udlink_rc_charge_object(charge))
		charge->count++;
	if (charge->count == UDLINK_RC_OBJECTS)
		return charge;
	udlink_rc_uncharge(host, charge);
	return NULL;
}

static struct udlink_rc_charge *udlink_rc_take_prepaid(struct udlink_rc_host *host, u32 rail)
{
	struct udlink_rc_charge *charge = list_first_entry(&host->prepaid[rail], typeof(*charge), node);

	list_del(&charge->node);
	host->nr_prepaid[rail]--;
	return charge;
}

/* Or NULL. */
struct udlink_rc_charge *udlink_rc_charge(struct udlink_rc_host *host, u32 rail)
{
	bool root;

	if (host->nr_prepaid[rail])
		return udlink_rc_take_prepaid(host, rail);
	return udlink_rc_can_charge(host, &root) ? udlink_rc_charge_current(host, rail) : NULL;
}

void udlink_rc_prepay(struct udlink_rc_host *host)
{
	struct udlink_rc_charge *charge;
	bool root;
	u32 rail;

	host->large_ops++;
	if (!host->rc.most || !udlink_rc_can_charge(host, &root) || root)
		return;
	for (rail = 0; rail < UDLINK_WIRE_RAILS; rail++) {
		/* One past the cap, for the channel that evicts another. */
		if (!(host->rc.rails & BIT(rail)) ||
		    host->nr_prepaid[rail] + host->rc.count > host->rc.most)
			continue;
		charge = udlink_rc_charge_current(host, rail);
		if (!charge)
			continue;
		list_add(&charge->node, &host->prepaid[rail]);
		host->nr_prepaid[rail]++;
	}
}

static void udlink_rc_keep_prepaid(struct udlink_rc_host *host, u32 rail, u32 count)
{
	while (host->nr_prepaid[rail] > count)
		udlink_rc_uncharge(host, udlink_rc_take_prepaid(host, rail));
}

void udlink_rc_refund(struct udlink_rc_host *host)
{
	u32 rail;

	host->large_ops--;
	for (rail = 0; rail < UDLINK_WIRE_RAILS; rail++)
		udlink_rc_keep_prepaid(host, rail, host->large_ops);
}

void udlink_rc_leave_rail(struct udlink_rc_host *host, u32 rail)
{
	host->rc.rails &= ~BIT(rail);
	udlink_rc_keep_prepaid(host, rail, 0);
}

void udlink_rc_host_init(struct udlink_rc_host *host)
{
	u32 rail;

	host->owner = get_task_struct(current->group_leader);
	for (rail = 0; rail < UDLINK_WIRE_RAILS; rail++)
		INIT_LIST_HEAD(&host->prepaid[rail]);
}

void udlink_rc_host_destroy(struct udlink_rc_host *host)
{
	put_task_struct(host->owner);
}
