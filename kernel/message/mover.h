/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A mover is another way than packets to bring a matched message's bytes. It is
 * only ever a short cut: what it does not bring is granted as usual. This header
 * is all that it and message/transfer know of each other.
 */
#ifndef UDLINK_MESSAGE_MOVER_H
#define UDLINK_MESSAGE_MOVER_H

#include "memory/memory.h"
#include "message/wire.h"

struct udlink_mover;

/* The mover's own part of a peer. All zero at the start of a session. */
struct udlink_mover_peer {
	void *state;
	s32 demand;
};

struct udlink_mover_path {
	const struct udlink_wire_rail *remote;
	u32 mtu;
	u32 since_loss;		/* packets sent after the last lost one */
	u8 rail;
	bool usable;
	bool live;
	bool peer_has_rc;
};

/* A matched message. Its user fills in the first six fields. */
struct udlink_fetch {
	struct udlink_mover_peer *peer;
	struct udlink_buffer *buffer;
	u64 incarnation;	/* the sender's */
	u64 serial;
	u64 wanted;
	struct udlink_wire_offer offer;

	u64 asked;
	u64 limit;		/* nothing is brought from here on */
	bool counted;
	struct list_head queue;
};

struct udlink_mover_ops {
	/* Optional: fills in the offer in a long send's announcement. It holds until end(). */
	void (*offer)(struct udlink_mover *mover, struct udlink_mover_peer *peer,
		      const struct udlink_buffer *buffer, struct udlink_wire_offer *offer);
	/* False if it will not try. Otherwise fetched() follows, but not within this call. */
	bool (*fetch)(struct udlink_mover *mover, struct udlink_fetch *fetch);
	/* The buffer's pages are back. */
	void (*resume)(struct udlink_mover *mover, struct udlink_fetch *fetch);
	/* Calls fetched() before it returns. */
	void (*abandon)(struct udlink_mover *mover, struct udlink_fetch *fetch);
	/* The peer is done with a send's buffer, which has pieces. released() follows. */
	void (*revoke)(struct udlink_mover_peer *peer, struct udlink_buffer *buffer);
	/* The same at once, and at any cost. Also for a buffer that was only offered. */
	void (*withdraw)(struct udlink_mover_peer *peer, struct udlink_buffer *buffer);
	/* Takes a frame of its own. Returns as udlink_reliable_ops.arrived() does. */
	int (*frame)(struct udlink_mover *mover, struct udlink_mover_peer *peer,
		     const struct udlink_wire_channel *wire);
	void (*leave_path)(struct udlink_mover_peer *peer, u32 path);
	/* Lets go of everything of the peer's, and does not tell it. */
	void (*end)(struct udlink_mover_peer *peer);
	/* Returns when to be called again at the latest. */
	u64 (*progress)(struct udlink_mover *mover);
};

struct udlink_mover_user_ops {
	/* False if the peer has no such path. */
	bool (*path)(struct udlink_mover_peer *peer, u32 id, struct udlink_mover_path *path);
	/* Sends a frame reliably. Returns 0 or -ENOMEM. */
	int (*tell)(struct udlink_mover_peer *peer, const struct udlink_wire_channel *wire);
	/* The buffer of a send that is announced and has had no grant, or NULL. */
	struct udlink_buffer *(*source)(struct udlink_mover_peer *peer, u64 serial);
	/* A piece of that buffer has been unpinned. The send may be gone afterwards. */
	void (*released)(struct udlink_buffer *buffer);
	/* The first fetch->limit bytes have come, and nothing is pinned. */
	void (*fetched)(struct udlink_fetch *fetch);
	/* The mover wants progress() called. */
	void (*wake)(struct udlink_mover *mover);
};

struct udlink_mover {
	const struct udlink_mover_ops *ops;
	/* Its user sets these. */
	const struct udlink_mover_user_ops *user;
	void *owner;
	const u64 *now;
};

#endif
