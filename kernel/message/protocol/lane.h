/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A lane is a pair of RC QPs on a path, over which one endpoint, the reader,
 * fetches announced messages from the other, the source, by RDMA READ. The
 * protocol decides, and the host has the QPs and the memory regions.
 *
 * A lane is only ever a short cut. Whatever goes wrong with it, it is closed
 * and the rest of each message is granted as usual.
 */
#ifndef UDLINK_PROTOCOL_LANE_H
#define UDLINK_PROTOCOL_LANE_H

#include "protocol.h"

enum udlink_piece_state {
	UDLINK_PIECE_IDLE,
	UDLINK_PIECE_ASKED,	/* these two at the reader */
	UDLINK_PIECE_READING,
	UDLINK_PIECE_EXPOSED,	/* and these at the source */
	UDLINK_PIECE_SPENT,
	UDLINK_PIECE_REVOKING,
};

/* A slot of a lane, and the pinned part of a message that is in it. */
struct udlink_piece {
	/* The host may read these. */
	struct udlink_lane *lane;
	union {
		struct udlink_incoming *in;
		struct udlink_outgoing *out;
	};
	u64 offset;
	u32 length;
	u8 slot;

	enum udlink_piece_state state;
	u64 since;
	struct udlink_wire_notice next;	/* an ASK that waits for the slot */
};

enum udlink_lane_state {
	UDLINK_LANE_NEW,	/* it has no QP yet */
	UDLINK_LANE_PROPOSED,
	UDLINK_LANE_READY,
};

struct udlink_lane_end {
	u32 qpn;
	u32 psn;
};

struct udlink_lane {
	/* The host's own. */
	void *host;
	struct udlink_lane_end local;

	/* The host may read these. */
	struct udlink_lane_end remote;
	struct udlink_wire_rail address;
	u32 mtu;
	u8 rail;
	bool reads;
	struct udlink_piece pieces[UDLINK_WIRE_SLOTS];

	u8 path;
	u32 id;
	enum udlink_lane_state state;
	struct udlink_peer *peer;
	struct list_head by_use;
	u64 used_at;
};

/*
 * Make the lane's QP and fill in lane->local.
 * Return: 0, an error, or -EAGAIN to be asked again after udlink_lane_resume().
 */
int udlink_host_lane_open(struct udlink_proto *proto, struct udlink_lane *lane);
int udlink_host_lane_connect(struct udlink_proto *proto, struct udlink_lane *lane);
/*
 * At any stage. On return the adapter has let go of the lane's pieces, they are
 * unpinned, and the host says no more about the lane.
 */
void udlink_host_lane_close(struct udlink_proto *proto, struct udlink_lane *lane);

/*
 * Return: 0; -ENOMEM to be asked again soon; -EFAULT if a page is missing; or
 * another error if the memory may not be pinned.
 */
int udlink_host_pin(struct udlink_proto *proto, struct udlink_piece *piece);
void udlink_host_unpin(struct udlink_proto *proto, struct udlink_piece *piece);

/*
 * These take effect in the order of the calls, and a failure breaks the lane.
 * A fetch and a revocation end in udlink_piece_done().
 */
int udlink_host_notify(struct udlink_proto *proto, struct udlink_lane *lane,
		       const struct udlink_wire_notice *notice);
int udlink_host_expose(struct udlink_proto *proto, struct udlink_piece *piece,
		       u64 *address, u32 *key);
int udlink_host_revoke(struct udlink_proto *proto, struct udlink_piece *piece);
int udlink_host_fetch(struct udlink_proto *proto, struct udlink_piece *piece,
		      u64 address, u32 key);

/* What the host tells. Any of these may close the lane. */
void udlink_lane_resume(struct udlink_lane *lane);
void udlink_lane_break(struct udlink_lane *lane);
void udlink_lane_notice(struct udlink_lane *lane,
			const struct udlink_wire_notice *notice);
void udlink_piece_done(struct udlink_piece *piece);

#endif
