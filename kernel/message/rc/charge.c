// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A lane's QP and regions count against the owner's rdma cgroup, also when a worker
 * opens it. That controller can only charge current, so a worker that is in another
 * cgroup has a clerk do it: a thread that joins the owner's, charges and exits. It
 * does not stay, since a cgroup with a kernel thread in it cannot be frozen.
 */
#include <linux/cgroup.h>
#include <linux/cgroup_rdma.h>
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "message/rc/internal.h"

/* Waits until it has left our code. One that is not busy needs no lock for that. */
static void udlink_rc_clerk_stop(struct udlink_rc *rc)
{
	if (!rc->clerk)
		return;
	kthread_stop(rc->clerk);
	put_task_struct(rc->clerk);
}

#ifdef CONFIG_CGROUP_RDMA
static bool udlink_rc_in_owners_cgroup(struct udlink_rc *rc)
{
	bool same;

	rcu_read_lock();
	same = task_css(rc->owner, rdma_cgrp_id) == task_css(current, rdma_cgrp_id);
	rcu_read_unlock();
	return same;
}

static void udlink_rc_charge_current(struct udlink_rc_conn *conn)
{
	while (!conn->error && conn->nr_charged < UDLINK_RC_OBJECTS) {
		if (rdmacg_try_charge(&conn->cgroups[conn->nr_charged],
				      &udlink_rc_device(conn)->cg_device, RDMACG_RESOURCE_HCA_OBJECT))
			conn->error = -EDQUOT;
		else
			conn->nr_charged++;
	}
}

static int udlink_rc_clerk_run(void *data)
{
	struct udlink_msg_service *msg = data;
	struct udlink_rc_conn *conn, *next;
	struct udlink_rc *rc = &msg->rc;
	int err = -ESRCH;

	if (!(READ_ONCE(rc->owner->flags) & PF_EXITING))
		err = cgroup_attach_task_all(rc->owner, current);
	/* On older kernels that call passes over cgroup v2, and the lane would go uncharged. */
	if (!err && !udlink_rc_in_owners_cgroup(rc))
		err = -EOPNOTSUPP;

	mutex_lock(&msg->ep->lock);
	list_for_each_entry_safe(conn, next, &rc->uncharged, uncharged) {
		list_del_init(&conn->uncharged);
		conn->error = conn->error ?: err;
		udlink_rc_charge_current(conn);
		udlink_lane_resume(conn->lane);
		udlink_ep_kick(msg->ep);
	}
	rc->clerk_busy = false;
	mutex_unlock(&msg->ep->lock);
	return 0;
}

static int udlink_rc_clerk_start(struct udlink_msg_service *msg)
{
	struct udlink_rc *rc = &msg->rc;
	struct task_struct *clerk;

	clerk = kthread_create(udlink_rc_clerk_run, msg, "udlink-clerk/%u", msg->ep->id);
	if (IS_ERR(clerk))
		return PTR_ERR(clerk);
	udlink_rc_clerk_stop(rc);
	rc->clerk = get_task_struct(clerk);
	rc->clerk_busy = true;
	wake_up_process(clerk);
	return 0;
}

/* Sets conn->error, now or when it takes the connection off rc->uncharged. */
void udlink_rc_charge(struct udlink_rc_conn *conn)
{
	struct udlink_rc *rc = &conn->msg->rc;

	if (udlink_rc_in_owners_cgroup(rc))
		udlink_rc_charge_current(conn);
	else if (rc->clerk_busy || !udlink_rc_clerk_start(conn->msg))
		list_add_tail(&conn->uncharged, &rc->uncharged);
	else
		conn->error = -ENOMEM;
}

void udlink_rc_uncharge(struct udlink_rc_conn *conn)
{
	list_del(&conn->uncharged);
	while (conn->nr_charged)
		rdmacg_uncharge(conn->cgroups[--conn->nr_charged],
				&udlink_rc_device(conn)->cg_device, RDMACG_RESOURCE_HCA_OBJECT);
}
#else
void udlink_rc_charge(struct udlink_rc_conn *conn)
{
}

void udlink_rc_uncharge(struct udlink_rc_conn *conn)
{
}
#endif

void udlink_rc_destroy(struct udlink_rc *rc)
{
	udlink_rc_clerk_stop(rc);
	put_task_struct(rc->owner);
}
