/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
/*
 * What the module, the library and programs all speak of: services, addresses,
 * events and ports.
 *
 * Throughout the uapi, numbers are in host order, and unknown flags and
 * non-zero reserved fields are refused with EINVAL.
 */
#ifndef _UAPI_RDMA_UDLINK_TYPES_H
#define _UAPI_RDMA_UDLINK_TYPES_H

#include <linux/types.h>

#define UDLINK_MAX_RAILS	4
#define UDLINK_MAX_MTU		4096

enum udlink_service {
	UDLINK_SERVICE_DATAGRAM	= 1,
	UDLINK_SERVICE_MAD	= 2,
	UDLINK_SERVICE_MESSAGE	= 3,
};

/* Send a GRH, made from gid and the fields beside it. RoCE always does. */
#define UDLINK_ADDR_GRH		(1U << 0)
/* gid_index names the source GID. Otherwise the endpoint's default is used. */
#define UDLINK_ADDR_GID_INDEX	(1U << 1)
/* pkey_index names the partition, and pkey is ignored. */
#define UDLINK_ADDR_PKEY_INDEX	(1U << 2)

/*
 * Where a datagram goes. The address in a receive's completion is already
 * reversed: sending to it, unchanged, reaches the sender.
 */
struct udlink_addr {
	__u8 gid[16];		/* IPv4 as ::ffff:a.b.c.d */
	__u32 qpn;		/* for MADs, 0 means the agent's: QP0 or QP1 */
	__u32 qkey;		/* 0: the endpoint's own. MADs ignore it */
	__u32 flow_label;	/* 20 bits */
	__u16 flags;		/* UDLINK_ADDR_* */
	__u16 lid;		/* InfiniBand only */
	__u16 pkey;		/* 0: the endpoint's own */
	__u16 pkey_index;
	__u8 gid_index;
	__u8 sl;		/* 0 to 15 */
	__u8 path_bits;		/* low bits of the source LID, under the LMC */
	__u8 rate;		/* as in a path record; 0: the port's */
	__u8 traffic_class;
	__u8 hop_limit;		/* 0: the route's on RoCE, 64 on InfiniBand */
	__u8 reserved[6];
};

/* An event that repeats before it was put on the ring is reported once. */
enum udlink_event {
	UDLINK_EVENT_WAKE		= 1,	/* a thread asked for it */
	UDLINK_EVENT_PORT_DOWN		= 2,
	UDLINK_EVENT_PORT_UP		= 3,
	UDLINK_EVENT_ADDRESS_CHANGE	= 4,	/* LID, GID table or MTU */
	UDLINK_EVENT_PKEY_CHANGE	= 5,
	UDLINK_EVENT_SM_CHANGE		= 6,	/* or it asks to register again */
	UDLINK_EVENT_DEVICE_GONE	= 7,
	UDLINK_EVENT_MESSAGES_LOST	= 8,	/* with status and source; never merged */
};

enum udlink_link_layer {
	UDLINK_LINK_INFINIBAND	= 1,
	UDLINK_LINK_ETHERNET	= 2,
};

#define UDLINK_PORT_ACTIVE	(1U << 0)
#define UDLINK_PORT_HAS_QP0	(1U << 1)
#define UDLINK_PORT_HAS_QP1	(1U << 2)
/* The adapter has no UD QPs: it offers MADs on the shared QPs, and nothing else. */
#define UDLINK_PORT_NO_UD	(1U << 3)
/* Large messages go in packets too. */
#define UDLINK_PORT_NO_RC	(1U << 4)
/* InfiniBand, as a virtual function has it: every address needs a GID, but the manager's. */
#define UDLINK_PORT_NEEDS_GRH	(1U << 5)

struct udlink_port_info {
	__u32 rail;		/* in: which of an endpoint's ports; 0 on a node */
	__u32 index;		/* the N of udlinkN */
	char ibdev[64];
	__u32 port;
	__u32 flags;		/* UDLINK_PORT_* */
	__u32 link_layer;	/* enum udlink_link_layer */
	__u32 mtu;		/* bytes */
	__u32 poll_max_us;
	__u16 lid;
	__u16 sm_lid;
	__u8 lmc;
	__u8 sm_sl;
	__u8 state;		/* PortInfo's: 1 down, 2 init, 3 armed, 4 active */
	__u8 gid_index;		/* of gid */
	__u32 qpn;		/* the endpoint's own UD QP here; 0 if none */
	/* The endpoint's source GID if it chose one, else the most routable. */
	__u8 gid[16];
	__u8 reserved[8];
};

/* The counter is a level that also falls, not a running total. */
#define UDLINK_COUNTER_GAUGE	(1U << 0)

struct udlink_counter {
	char name[48];
	__aligned_u64 value;
	__u32 flags;		/* UDLINK_COUNTER_* */
	__u32 reserved;
};

#endif
