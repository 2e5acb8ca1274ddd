/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the driver and the bridge exchange through /dev/vhca. A read or a write
 * moves any number of whole messages. Both sides are built from one tree, so
 * there is no version. Fields are in host order unless their type says not.
 */
#ifndef VHCA_BRIDGE_ABI_H
#define VHCA_BRIDGE_ABI_H

#include <linux/types.h>

#define VHCA_ADAPTERS	4
#define VHCA_PKEYS	32
#define VHCA_MAD_SIZE	256
#define VHCA_LINK_LOCAL_PREFIX	0xfe80000000000000ULL

struct vhca_grh {
	__be32 version_tclass_flow;
	__be16 payload_length;
	__u8 next_header;
	__u8 hop_limit;
	__be64 sgid[2];
	__be64 dgid[2];
};

/* The headers of a UD packet. */
struct vhca_header {
	__u16 dlid;
	__u16 slid;
	__u16 pkey;
	__u8 sl;
	__u8 has_grh;
	__u32 dqpn;
	__u32 sqpn;
	__u32 qkey;
	__u32 has_imm;
	__be32 imm;
	__u32 length;		/* of the payload */
	__u8 dmac[6];
	__u16 is_roce;		/* then dmac leads it, and the bridge never sees it */
	struct vhca_grh grh;
};

struct vhca_mad_packet {
	struct vhca_header header;
	__u8 mad[VHCA_MAD_SIZE];
	__u32 ignore_mkey;	/* the kernel itself asks its adapter */
	__u32 reserved;
};

/* What the fabric and its subnet manager have made of a port. */
struct vhca_port_state {
	__u64 node_guid;
	__u64 system_guid;
	__u64 port_guid;
	__u64 subnet_prefix;
	__u32 capabilities;
	__u32 reregistrations;	/* requests for client reregistration so far */
	__u16 lid;
	__u16 sm_lid;
	__u8 lmc;
	__u8 sm_sl;
	__u8 state;		/* enum ib_port_state */
	__u8 phys_state;	/* enum ib_port_phys_state */
	__u8 width;		/* enum ib_port_width */
	__u8 speed;		/* enum ib_port_speed */
	__u8 subnet_timeout;
	__u8 reserved[5];
	__u16 pkeys[VHCA_PKEYS];
	char description[64];
};

/* What the host has made of it. */
struct vhca_port_config {
	__u32 capabilities;
	__u32 mtu;		/* enum ib_mtu */
};

enum vhca_msg_type {
	VHCA_MSG_PACKET,	/* both ways: a MAD on the wire */
	VHCA_MSG_LOCAL,		/* a MAD for the adapter's own agents; its reply, or itself if dropped */
	VHCA_MSG_STATE,		/* to the driver */
	VHCA_MSG_CONFIG,	/* to the bridge */
};

struct vhca_msg {
	__u16 type;
	__u16 adapter;
	__u32 cookie;		/* pairs a VHCA_MSG_LOCAL with its reply */
	union {
		struct vhca_mad_packet packet;
		struct vhca_port_state state;
		struct vhca_port_config config;
	};
};

#endif
