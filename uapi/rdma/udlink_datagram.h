/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * The datagram service's multicast groups.
 *
 * A send to UDLINK_MULTICAST_QPN goes to the endpoint's group that has the address's gid,
 * and the rest of the address is ignored. A datagram that came through a group has the
 * group's number in handle, and its sender's own address in peer.
 */
#ifndef _UAPI_RDMA_UDLINK_DATAGRAM_H
#define _UAPI_RDMA_UDLINK_DATAGRAM_H

#include <rdma/udlink_ioctl.h>

#define UDLINK_MULTICAST_QPN	0xffffff
#define UDLINK_MAX_GROUPS	1024

/* Receive nothing. On InfiniBand the group must have a member already. */
#define UDLINK_GROUP_SEND_ONLY	(1U << 0)

/* The group has the endpoint's Q_Key and partition. */
struct udlink_join_args {
	/* Its gid, and the sl, traffic_class, flow_label and hop_limit of a new one. */
	struct udlink_addr group;
	__u32 flags;		/* UDLINK_GROUP_* */
	__u32 reserved;
};

/* Waits until the endpoint is a member, and returns the group's number, which is never 0. */
#define UDLINK_IOC_GROUP_JOIN	_IOW(UDLINK_IOC_MAGIC, 0xd0, struct udlink_join_args)
#define UDLINK_IOC_GROUP_LEAVE	_IOW(UDLINK_IOC_MAGIC, 0xd1, __u32)

#endif
