/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The verbs behind the protocol's lanes (protocol/lane.h), under the endpoint's
 * lock. Nothing here exists until a lane is opened.
 */
#ifndef UDLINK_MESSAGE_RC_H
#define UDLINK_MESSAGE_RC_H

#include <rdma/udlink_types.h>

#include "port/port.h"

struct udlink_msg_service;
struct udlink_rc_hub;

struct udlink_rc {
	struct udlink_rc_hub *hubs[UDLINK_MAX_RAILS];

	/* What the CQs have said, and the protocol is yet to hear. */
	struct list_head arrived;	/* notices */
	struct list_head finished;	/* windows */
	struct list_head broken;	/* connections */

	unsigned long max_pinned;	/* the owner's memlock limit, in pages */
	struct task_struct *owner;
	struct task_struct *clerk;	/* the last one; see charge.c */
	bool clerk_busy;
	struct list_head uncharged;	/* connections that wait for it */
};

bool udlink_rc_supported(const struct udlink_port *port);
/* In the owner's system call. */
void udlink_rc_init(struct udlink_rc *rc);
/* Before and after the protocol's progress. */
void udlink_rc_poll(struct udlink_msg_service *msg);
void udlink_rc_tidy(struct udlink_msg_service *msg);
/* Without the lock, once every rail is detached. */
void udlink_rc_destroy(struct udlink_rc *rc);

#endif
