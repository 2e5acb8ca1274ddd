/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of endpoint/ share and the services do not need. */
#ifndef UDLINK_ENDPOINT_INTERNAL_H
#define UDLINK_ENDPOINT_INTERNAL_H

#include <linux/fs.h>

#include "endpoint/endpoint.h"

/* op.c */
int __must_check udlink_ops_create(struct udlink_ep *ep);
void udlink_ops_destroy(struct udlink_ep *ep);
void udlink_op_track(struct udlink_op *op);
int udlink_ops_cancel(struct udlink_ep *ep, u64 user_data);
/* Moves waiting events and completions to the ring. Returns how many. */
unsigned int udlink_ep_flush_backlog(struct udlink_ep *ep);
bool udlink_ep_has_backlog(const struct udlink_ep *ep);

/* submit.c. Returns how many entries it took. */
unsigned int udlink_ep_take_submissions(struct udlink_ep *ep);

/* progress.c */
extern const struct udlink_rail_ops udlink_ep_rail_ops;
void udlink_progress_init(struct udlink_ep *ep);
void udlink_progress_stop(struct udlink_ep *ep);
void udlink_ep_publish(struct udlink_ep *ep);
/* A round, after which the CQs are armed or another is due. */
void udlink_ep_run(struct udlink_ep *ep) __must_hold(&ep->lock);
/* Somebody polls the descriptor, and needs interrupts. */
void udlink_ep_watch(struct udlink_ep *ep);

/* thread_client.c */
int __must_check udlink_ep_join_thread(struct udlink_ep *ep);
void udlink_ep_leave_thread(struct udlink_ep *ep);

/* wait.c */
long udlink_ep_enter(struct udlink_ep *ep, const struct udlink_enter *args);
void udlink_ep_linger(struct udlink_ep *ep);

/* lifetime.c */
struct udlink_ep_rights {
	bool management;
	bool query_only;
};

/* @setup has been checked, and gets its outputs. */
struct udlink_ep *udlink_ep_create(const struct udlink_service_ops *ops,
				   struct udlink_port *const *ports, struct udlink_setup *setup,
				   bool query_only);
void udlink_ep_detach_rail(struct udlink_rail *rail, int error);
/* Any context: begins the end. */
void udlink_ep_shutdown(struct udlink_ep *ep);
void udlink_ep_shutdown_sync(struct udlink_ep *ep);

/* setup.c */
long udlink_ep_setup(struct udlink_port *port, const struct udlink_ep_rights *rights,
		     unsigned int cmd, void __user *arg);

/* file.c */
extern const struct file_operations udlink_ep_fops;
/* @ep is NULL on a node. */
long udlink_ioctl_query_port(struct udlink_port *port, struct udlink_ep *ep, unsigned int cmd,
			     void __user *arg);
long udlink_ioctl_result(struct udlink_port *port, long result);

/* node.c */
const struct udlink_service_ops *udlink_service_find(u32 id);
/* A reference to the port behind a descriptor of udlinkN. */
struct udlink_port *udlink_node_get_port(int fd);

#endif
