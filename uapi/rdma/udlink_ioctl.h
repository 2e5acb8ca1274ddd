/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * Calls on the device nodes and on any endpoint.
 *
 * An argument may grow at its end. The size in the request code tells the
 * kernel which one the caller was built with; a tail that the kernel does not
 * know must be zero (E2BIG).
 */
#ifndef _UAPI_RDMA_UDLINK_IOCTL_H
#define _UAPI_RDMA_UDLINK_IOCTL_H

#include <linux/ioctl.h>
#include <rdma/udlink_types.h>

#define UDLINK_ABI_VERSION	1

/* Let the port's progress thread take submissions. */
#define UDLINK_SETUP_THREAD	(1U << 0)
/* gid_index is the default source GID. Otherwise the route picks one. */
#define UDLINK_SETUP_GID_INDEX	(1U << 1)
/* Put no port events on the ring. A wake-up still comes. */
#define UDLINK_SETUP_NO_EVENTS	(1U << 2)
/* Messages to and from endpoints of this node go through the adapter too. */
#define UDLINK_SETUP_NO_LOCAL	(1U << 3)
/* MADs: children inherit the mapping and may call. It ends with its last descriptor. */
#define UDLINK_SETUP_INHERIT	(1U << 4)

/* The node was opened read-only, so the endpoint can only ask. */
#define UDLINK_FEAT_QUERY_ONLY	(1U << 0)

#define UDLINK_MAX_RING_ENTRIES	4096
#define UDLINK_MAX_OPS		(1U << 20)
#define UDLINK_MIN_RX_DEPTH	64
#define UDLINK_MAX_RX_DEPTH	16384

/* A size of 0 asks for the service's default, and the one in force comes back. */
struct udlink_setup {
	__u32 service;		/* in: enum udlink_service */
	__u32 flags;		/* in: UDLINK_SETUP_* */
	__u32 sq_entries;	/* a power of two, at least 2 */
	__u32 cq_entries;	/* likewise */
	__u32 max_sends;	/* accepted and not yet on the completion ring */
	/* Posted receives; or datagrams and MADs that wait behind a full ring. */
	__u32 max_recvs;
	__u32 rx_depth;		/* receive buffers of each UD QP */
	__u32 qkey;		/* in: datagrams only */
	__u16 pkey;		/* 0: the default partition */
	__u8 gid_index;		/* in */
	__u8 sl;		/* in: messages only */
	__u8 traffic_class;	/* in: messages only */
	__u8 extra_rails;	/* in: messages only; how many rail_fds */
	__u16 reserved;
	__s32 rail_fds[UDLINK_MAX_RAILS - 1];	/* in: further udlinkN nodes */
	__u32 first_index;	/* in: where both rings' indices start */

	/* The rest is output, and must be zero on input. */
	__aligned_u64 features;	/* UDLINK_FEAT_* */
	__u32 map_size;		/* map all of it, shared, from offset 0 */
	__u32 slot_size;
	__u32 sq_offset;
	__u32 cq_offset;
	__u32 sq_slots_offset;
	__u32 cq_slots_offset;
};

/* Wake the progress thread; see UDLINK_RING_NEED_WAKEUP. */
#define UDLINK_ENTER_WAKE_THREAD	(1U << 0)
/*
 * If a signal comes, the kernel may rewrite the argument, so that the call keeps its
 * deadline when it starts again after a stop. Fill it in anew for the next call.
 */
#define UDLINK_ENTER_RESUMABLE		(1U << 1)
/* Set by the kernel: timeout_ns is now that deadline, on a clock of its own. */
#define UDLINK_ENTER_RESUMED		(1U << 2)

/*
 * Takes every published submission, then waits until min_complete entries, or an
 * event, lie past cq_head. Returns how many entries do, also once the time is up.
 */
struct udlink_enter {
	__u32 flags;		/* UDLINK_ENTER_* */
	__u32 min_complete;
	__u32 poll_us;		/* empty polling before it sleeps */
	__u32 reserved;
	__s64 timeout_ns;	/* negative: none */
};

#define UDLINK_ALL_RAILS	0xffffffffU

struct udlink_get_counters {
	__aligned_u64 counters;	/* in: an array of struct udlink_counter */
	__u32 count;		/* in: its length; out: how many exist */
	__u32 rail;		/* in: one rail, or UDLINK_ALL_RAILS */
};

#define UDLINK_IOC_MAGIC	0x1b

/* On a node. Setup returns the endpoint's descriptor. */
#define UDLINK_IOC_SETUP	_IOWR(UDLINK_IOC_MAGIC, 0xa0, struct udlink_setup)
/* On a node or an endpoint. */
#define UDLINK_IOC_QUERY_PORT	_IOWR(UDLINK_IOC_MAGIC, 0xa1, struct udlink_port_info)
/* On an endpoint. */
#define UDLINK_IOC_ENTER	_IOW(UDLINK_IOC_MAGIC, 0xa2, struct udlink_enter)
/* Resets its QPs as after an error, to learn whether the adapter can. Arrivals may be lost. */
#define UDLINK_IOC_RESET_QPS	_IO(UDLINK_IOC_MAGIC, 0xa7)
/* Puts UDLINK_EVENT_WAKE on the ring. */
#define UDLINK_IOC_WAKE		_IO(UDLINK_IOC_MAGIC, 0xa3)
#define UDLINK_IOC_GET_COUNTERS	_IOWR(UDLINK_IOC_MAGIC, 0xa4, struct udlink_get_counters)
/* Ends the endpoint now, whoever else holds its descriptor. */
#define UDLINK_IOC_SHUTDOWN	_IO(UDLINK_IOC_MAGIC, 0xa5)
/*
 * The cheapest enter: it waits for nothing, and returns 0 or an error. The argument
 * is a number: UDLINK_POLL_AGAIN, which is as a poll_us above 0, or else 0.
 */
#define UDLINK_IOC_POLL		_IO(UDLINK_IOC_MAGIC, 0xa6)
#define UDLINK_POLL_AGAIN	1

#endif
