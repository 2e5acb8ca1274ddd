/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The mover for large messages. A channel is a pair of RC QPs on a path, over which
 * one endpoint, the reader, fetches announced messages from the other, the source, by
 * RDMA READ. Whatever goes wrong with a channel, it is closed.
 *
 * The udlink_verbs_ calls have the adapter, and the simulator has its own version of
 * them. The rest only decides.
 */
#ifndef UDLINK_MESSAGE_RC_H
#define UDLINK_MESSAGE_RC_H

#include "message/mover.h"

#define UDLINK_RC_CHANNELS	16
#define UDLINK_RC_CALM		1024
/* Shorter messages are cheaper to copy than to pin. */
#define UDLINK_RC_SHORTEST	SZ_128K
/* So many bytes pay for opening a channel. */
#define UDLINK_RC_WORTH		SZ_4M

enum udlink_piece_state {
	UDLINK_PIECE_IDLE,
	UDLINK_PIECE_ASKED,	/* these two at the reader */
	UDLINK_PIECE_READING,
	UDLINK_PIECE_EXPOSED,	/* and these at the source */
	UDLINK_PIECE_SPENT,
	UDLINK_PIECE_REVOKING,
};

/* The pinned part of a message that a channel has under way in one of its places. */
struct udlink_piece {
	struct udlink_channel *channel;
	struct udlink_buffer *buffer;
	u64 offset;
	u32 length;
	u8 index;

	enum udlink_piece_state state;
	struct udlink_fetch *fetch;	/* at the reader */
	u64 since;
	struct udlink_wire_notice next;	/* an ASK that waits for the place */
};

enum udlink_channel_state {
	UDLINK_CHANNEL_NEW,	/* it has no QP yet */
	UDLINK_CHANNEL_PROPOSED,
	UDLINK_CHANNEL_READY,
};

struct udlink_channel_end {
	u32 qpn;
	u32 psn;
};

struct udlink_channel {
	/* The verbs' own. */
	struct udlink_verbs *verbs;
	struct udlink_channel_end local;

	/* They may read these. */
	struct udlink_rc *rc;
	struct udlink_channel_end remote;
	struct udlink_wire_rail address;
	u32 mtu;
	u8 rail;
	bool reads;
	struct udlink_piece pieces[UDLINK_WIRE_SLOTS];

	u8 path;
	u32 id;
	enum udlink_channel_state state;
	struct udlink_channel_set *set;
	struct list_head by_use;
	u64 used_at;
};

/* A peer has this only while it has a channel. */
struct udlink_channel_set {
	struct udlink_rc *rc;
	struct udlink_mover_peer *peer;
	struct udlink_channel *channels[2][UDLINK_WIRE_RAILS];	/* by reads and path */
	struct list_head fetches;	/* messages that wait for a place */
	struct list_head due;
};

struct udlink_rc {
	struct udlink_mover mover;

	/* Set before udlink_rc_init(). */
	struct udlink_account *account;
	struct udlink_tally *tallies[UDLINK_WIRE_RAILS];
	u32 rails;			/* a bit for each that can have channels */
	u32 calm;			/* packets since a loss, for a path to carry one */

	u32 most;			/* channels at a time, of both kinds */
	u32 count;
	u32 last_id;
	u64 check_at;
	struct list_head by_use;	/* least recent first */
	struct list_head due;		/* sets with something to do */
	struct list_head matched;	/* fetches that are not yet in a set */
};

struct udlink_verbs_event {
	enum {
		UDLINK_VERBS_RESUMED,	/* udlink_verbs_open() can go on */
		UDLINK_VERBS_NOTICE,
		UDLINK_VERBS_DONE,	/* a read or a revocation */
		UDLINK_VERBS_BROKEN,
	} type;
	struct udlink_piece *piece;
	struct udlink_wire_notice notice;	/* untrusted */
};

#define udlink_for_each_piece(piece, channel) \
	for (piece = (channel)->pieces; piece < (channel)->pieces + UDLINK_WIRE_SLOTS; piece++)

/* The channel may be closed meanwhile. */
#define udlink_for_each_channel(channel, index, set) \
	for (index = 0; (channel = udlink_channel_next(set, &(index)));)

/* The set's first channel from *@index on, which moves past it. */
static inline struct udlink_channel *udlink_channel_next(const struct udlink_channel_set *set,
							 u32 *index)
{
	struct udlink_channel *channel = NULL;

	for (; !channel && *index < 2 * UDLINK_WIRE_RAILS; ++*index)
		channel = set->channels[*index % 2][*index / 2];
	return channel;
}

static inline struct udlink_rc *udlink_rc_of(struct udlink_mover *mover)
{
	return container_of(mover, struct udlink_rc, mover);
}

static inline void udlink_channel_count(const struct udlink_channel *channel,
					enum udlink_counter_id id, s64 delta)
{
	udlink_count_add(channel->rc->tallies[channel->rail], id, delta);
}

/* Has the next progress look at the set. */
static inline void udlink_set_wake(struct udlink_channel_set *set)
{
	if (list_empty(&set->due))
		list_add_tail(&set->due, &set->rc->due);
	set->rc->mover.user->wake(&set->rc->mover);
}

/* The calls are listed from the bottom up. A file uses only those above its own. */

/* Makes the QP and fills in channel->local. Returns 0, an error, or -EAGAIN until resumed. */
int __must_check udlink_verbs_open(struct udlink_channel *channel);
int __must_check udlink_verbs_connect(struct udlink_channel *channel);
/* At any stage. On return the adapter has let go of the pieces, and they are unpinned. */
void udlink_verbs_close(struct udlink_channel *channel);
/* Takes the next event. After false, the next one has progress called. */
bool udlink_verbs_poll(struct udlink_channel *channel, struct udlink_verbs_event *event);
/* Returns as udlink_buffer_pin() does. */
int __must_check udlink_verbs_pin(struct udlink_piece *piece);
void udlink_verbs_unpin(struct udlink_piece *piece);
/* These take effect in the order of the calls, and a failure breaks the channel. */
int __must_check udlink_verbs_notify(struct udlink_channel *channel,
				     const struct udlink_wire_notice *notice);
int __must_check udlink_verbs_expose(struct udlink_piece *piece, u64 *address, u32 *key);
int __must_check udlink_verbs_revoke(struct udlink_piece *piece);
int __must_check udlink_verbs_read(struct udlink_piece *piece, u64 address, u32 key);

/* piece.c */
void udlink_fetch_settle(struct udlink_rc *rc, struct udlink_fetch *fetch);
void udlink_fetch_give_up(struct udlink_rc *rc, struct udlink_fetch *fetch);
void udlink_piece_release(struct udlink_piece *piece, bool came);

/* channel.c */
bool udlink_channel_calm(const struct udlink_channel *channel);
void udlink_piece_begin(struct udlink_piece *piece, enum udlink_piece_state state);
int udlink_channel_start(struct udlink_channel *channel);
void udlink_channel_close(struct udlink_channel *channel);
void udlink_channel_break(struct udlink_channel *channel);
void udlink_channels_demand(struct udlink_rc *rc, struct udlink_mover_peer *peer, u64 length);
int udlink_channels_frame(struct udlink_mover *mover, struct udlink_mover_peer *peer,
			  const struct udlink_wire_channel *wire);
void udlink_channels_withdraw(struct udlink_mover_peer *peer, struct udlink_buffer *buffer);
void udlink_channels_leave_path(struct udlink_mover_peer *peer, u32 path);
void udlink_channels_end(struct udlink_mover_peer *peer);
void udlink_channels_expire(struct udlink_rc *rc);

/* fetch.c */
bool udlink_fetch_begin(struct udlink_mover *mover, struct udlink_fetch *fetch);
void udlink_fetch_resume(struct udlink_mover *mover, struct udlink_fetch *fetch);
void udlink_fetch_abandon(struct udlink_mover *mover, struct udlink_fetch *fetch);
void udlink_fetch_admit(struct udlink_rc *rc);
void udlink_fetch_serve(struct udlink_channel_set *set);
int udlink_fetch_notice(struct udlink_piece *piece, const struct udlink_wire_notice *notice);

/* expose.c */
void udlink_expose_end(struct udlink_mover_peer *peer, struct udlink_buffer *buffer);
int udlink_expose_serve(struct udlink_channel *channel);
int udlink_expose_notice(struct udlink_piece *piece, const struct udlink_wire_notice *notice);

/* rc.c, for the host. */
void udlink_rc_init(struct udlink_rc *rc);
void udlink_rc_set_most(struct udlink_rc *rc, u32 most);

#ifdef __KERNEL__
#include <linux/scatterlist.h>

#include "port/port.h"

/* A piece takes five requests at most, and some that are done may not have said so. */
#define UDLINK_RC_SEND_DEPTH	32
/* A DONE and an ASK for each piece may be on their way. */
#define UDLINK_RC_RECV_DEPTH	(2 * UDLINK_WIRE_SLOTS + 2)
/* A QP and its memory regions. */
#define UDLINK_RC_OBJECTS	(1 + UDLINK_WIRE_SLOTS)

/* A channel's charge to the rdma cgroup. */
struct udlink_rc_charge {
	struct list_head node;
	struct ib_device *ibdev;
	u32 count;
	struct rdma_cgroup *cgroups[UDLINK_RC_OBJECTS];
};

/* An endpoint's channels, with what their verbs need. */
struct udlink_rc_host {
	struct udlink_rc rc;
	struct udlink_rail *const *rails;
	void (*address)(struct udlink_rail *rail, const struct udlink_wire_rail *to,
			struct udlink_addr *addr);

	struct task_struct *owner;
	u32 large_ops;
	u32 nr_prepaid[UDLINK_WIRE_RAILS];
	struct list_head prepaid[UDLINK_WIRE_RAILS];
};

/* A piece's pinned pages and memory region. */
struct udlink_mapping {
	struct ib_mr *mr;
	bool registered;
	struct sg_table table;		/* mapped for DMA, if it has entries */
	u32 nr_pinned;
	struct page *pages[UDLINK_RC_PAGES];
};

/* Our end of a channel. An rkey is valid in its whole PD, so each has its own. */
struct udlink_verbs {
	struct udlink_channel *channel;
	struct udlink_rail *rail;
	struct udlink_rc_charge *charge;

	/* The peer's MAC comes first, and may take a while. */
	struct udlink_addr addr;
	struct udlink_dest_wait wait;
	bool parked;
	bool resumed;
	u8 dmac[ETH_ALEN];
	int error;

	struct ib_pd *pd;
	struct ib_qp *qp;
	struct udlink_cq cq;
	bool draining;
	u8 polled;			/* of cq.batch */
	u8 taken;

	u8 posted;			/* counts of requests, which wrap */
	u8 signalled;
	u8 completed;
	void *notices;			/* one for each place in both queues */
	u64 notices_dma;
	struct udlink_mapping mappings[UDLINK_WIRE_SLOTS];
};

static inline struct udlink_rc_host *udlink_rc_host_of(struct udlink_rc *rc)
{
	return container_of(rc, struct udlink_rc_host, rc);
}

/* charge.c; the first four are for the host, which calls the first in the owner's system call. */
void udlink_rc_host_init(struct udlink_rc_host *host);
void udlink_rc_host_destroy(struct udlink_rc_host *host);
/* An operation that may want a channel is submitted; or it has ended. */
void udlink_rc_prepay(struct udlink_rc_host *host);
void udlink_rc_refund(struct udlink_rc_host *host);
/* For the host too: the rail is about to be detached. */
void udlink_rc_leave_rail(struct udlink_rc_host *host, u32 rail);
struct udlink_rc_charge *udlink_rc_charge(struct udlink_rc_host *host, u32 rail);
void udlink_rc_uncharge(struct udlink_rc_host *host, struct udlink_rc_charge *charge);

/* queue.c */
int __must_check udlink_queues_create(struct udlink_verbs *verbs);
void udlink_queues_destroy(struct udlink_verbs *verbs);
int __must_check udlink_queues_fill(struct udlink_verbs *verbs);
/* With @finishes, the end of the chain is a UDLINK_VERBS_DONE. */
int __must_check udlink_queues_post(struct udlink_verbs *verbs, struct ib_send_wr *chain,
				    const struct udlink_piece *finishes);

/* mapping.c */
int __must_check udlink_mappings_create(struct udlink_verbs *verbs);
void udlink_mappings_destroy(struct udlink_verbs *verbs);

/* qp.c, for the host. */
#endif

#endif
