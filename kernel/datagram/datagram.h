/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_DATAGRAM_H
#define UDLINK_DATAGRAM_H

#include <rdma/udlink_datagram.h>

#include "endpoint/endpoint.h"

extern const struct udlink_service_ops udlink_datagram_service;

/* multicast.c. The endpoint has no service state until it first joins a group. */

/* The route to the group that the program knows by @gid, or ERR_PTR(). */
struct udlink_route *udlink_multicast_route(struct udlink_ep *ep, const u8 *gid);
/* The number of the group that a datagram came through; 0 for none; -ENOENT if it was left. */
int udlink_multicast_number(struct udlink_ep *ep, const struct udlink_source *from);

u64 udlink_multicast_progress(struct udlink_ep *ep);
void udlink_multicast_events(struct udlink_rail *rail, unsigned long events);
void udlink_multicast_detach(struct udlink_rail *rail, int error);
void udlink_multicast_free(struct udlink_ep *ep);
long udlink_multicast_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg);

#endif
