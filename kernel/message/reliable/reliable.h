/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Reliable frames over UD: peers, sessions, paths, acknowledgements, congestion
 * and timers. What a frame means is its user's business.
 *
 * Packets and time go in; packets and a deadline come out. Nothing here does I/O or
 * reads a clock. The caller makes one call at a time, keeps reliable->now up to date
 * in nanoseconds, and calls udlink_reliable_progress() soon after reliable->due is set.
 */
#ifndef UDLINK_MESSAGE_RELIABLE_H
#define UDLINK_MESSAGE_RELIABLE_H

#include "message/wire.h"

#define UDLINK_SLOT_BITS	18
#define UDLINK_MAX_PEERS	BIT(UDLINK_SLOT_BITS)
#define UDLINK_REMEMBERED	256
/* In place of a rail, for the one path to a peer of the same host. It is always up. */
#define UDLINK_LOCAL_RAIL	UDLINK_WIRE_RAILS
/* So many packets are acknowledged without delay. */
#define UDLINK_ACK_BATCH	16
#define UDLINK_ACK_DELAY	NSEC_PER_MSEC

struct udlink_peer;
struct udlink_reliable;

/* It is sent again until a packet that held it is acknowledged. */
struct udlink_frame {
	struct list_head queue;		/* peer->frames, or a path's flights */
	u64 sent_at;
	u32 number;
	u32 lag;			/* how old the count in ahead was, in ns */

	/* Its user sets these, and clears the rest of the bits. */
	u16 size;
	u8 type;
	bool bulk:1;			/* one of many that may be spread over the paths */
	bool urgent:1;			/* somebody waits for its acknowledgement */
	bool control:1;			/* even a closing peer takes it */
	bool after_acks:1;		/* every path's acknowledgement goes before it */

	bool resent:1;
	bool leads;			/* the first in its packet */
	u16 ahead;			/* packets in flight before its own */
};

/* One of our rails and one of the peer's, with its own packet numbers. */
struct udlink_path {
	struct udlink_wire_rail remote;
	void *route;		/* the carrier's */
	struct list_head flights;
	u64 seen[UDLINK_WIRE_SPAN / 64];
	u64 received_at;	/* of the newest numbered packet */
	u64 acked_at;		/* when we last wrote an acknowledgement */
	u64 probe_at;

	u32 top;		/* the peer's next number, as far as we know */
	u32 run_from;		/* every packet from here to top was taken */
	u32 next_number;
	u32 acked_top;
	u32 last_lost;

	u32 rtt;
	u32 rtt_variation;
	u32 base_rtt;		/* with empty queues */
	u32 packet_time;	/* the inverse of the delivery rate */
	u32 sampled_at;		/* in units of 2^20 ns */
	u32 counted_at;		/* when in_flight was last exact; it wraps */

	u16 epoch;
	u16 in_flight;
	u16 window;		/* what the network carries */
	u16 peer_window;	/* what the peer's receive queue holds */
	u16 growth;
	u16 marks;		/* of the packets that came */
	u16 marks_heeded;	/* of those that we sent */
	u8 id;
	u8 rail;
	u8 wary;		/* round trips for which the window grows slowly */
	u8 reordering;		/* packets that may overtake one not lost */
	u8 probes;		/* unanswered */
	u8 strikes;		/* those during which another path answered */
	u8 unacked;
	u8 ack_every;		/* so many unacknowledged are worth room in a packet */
	bool live;
	bool measured;
	bool had_loss;		/* or a mark */
	bool urged;		/* the newest packet asked for a prompt ack */
	bool other_answered;
	bool moved;		/* the peer may not know our rail's new address */
	bool ack_due;
	bool answer_due;
	bool probe_due;
};

struct udlink_peer {
	struct udlink_table_node by_incarnation;
	struct udlink_reliable *reliable;
	struct udlink_wire_rail address;	/* of its first rail */
	struct udlink_path *paths;		/* only during a session */
	u32 handle;
	int gone;		/* why no new session can succeed, or 0 */
	u32 session;
	u32 first_session;
	u32 remote_session;	/* 0 until its HELLO came */
	u32 last_session;	/* the last of its that we met and that has ended */
	u16 tx_mtu;
	u16 rx_mtu;
	u16 held_bytes;		/* of the frames that wait to share a packet */
	u8 path_count;
	u8 silent_ticks;
	u8 idle_ticks;
	u8 goodbyes;
	bool open;		/* it has a session */
	bool confirmed;		/* which has our HELLO */
	bool streaming;		/* small frames come faster than their acknowledgements */
	bool local;		/* its latest session needs no wire */
	bool held:1;		/* the program added it */
	bool counted:1;
	bool contacted:1;
	bool leaving:1;
	bool closed:1;		/* it said goodbye */
	bool has_rc:1;
	bool broken:1;		/* our user has dropped messages, and it has yet to hear */
	bool unheard:1;		/* it may not know that we had its last session */

	/* Its user keeps these. */
	u32 sends;		/* things that are still to reach it */
	u32 awaited;		/* things that wait for it */
	u32 kept;		/* things that point to it, even with no session */
	u32 mark;		/* how far we got in last_session */

	u32 timer_index;
	u64 deadline;		/* in the heap; with no session, when that ended */
	u64 tick_at;
	u64 flush_at;		/* for a delayed acknowledgement, or held frames */
	struct list_head ready;	/* or with no session, in reliable->forgotten */
	struct list_head frames;	/* to be sent next */
};

/* Whoever sends the packets. It does not call back. */
struct udlink_carrier_ops {
	/*
	 * The buffer for the rail's next packet: the same one until it is transmitted.
	 * After NULL, the carrier has progress called when there is room again. Both
	 * are called only for a rail that is up.
	 */
	void *(*packet)(struct udlink_reliable *reliable, u32 rail);
	/* In @route, which may be NULL, the carrier can keep what it knows about @to. */
	void (*transmit)(struct udlink_reliable *reliable, u32 rail,
			 const struct udlink_wire_rail *to, void **route, u32 size);
	/* What it kept, which is not NULL, is of no more use. */
	void (*forget)(struct udlink_reliable *reliable, void *route);
	/* Asks that the rail's receive queue hold so many packets. Returns what it holds by now. */
	u32 (*resize)(struct udlink_reliable *reliable, u32 rail, u32 depth);
	/* Optional: whether UDLINK_LOCAL_RAIL leads to the peer. The peer need not agree. */
	bool (*is_local)(struct udlink_reliable *reliable, const struct udlink_peer *peer);
};

/* Whoever the frames are for. */
struct udlink_reliable_ops {
	size_t peer_size;		/* its peers begin with a struct udlink_peer */
	/* The peer is all zero past our part. */
	void (*created)(struct udlink_peer *peer);
	void (*freed)(struct udlink_peer *peer);
	void (*opened)(struct udlink_peer *peer);
	/* Before the session's first frame: the peer may have dropped messages to us. */
	void (*broken)(struct udlink_peer *peer);
	/*
	 * Must free all of peer->frames. With @restarts the peer is alive, and another
	 * session follows if anything needs one; its @mark for this one may be known.
	 */
	void (*ended)(struct udlink_peer *peer, int error, bool restarts, const u32 *mark);
	void (*suspended)(struct udlink_peer *peer, u32 path);

	/* The frame to send next, at the head of peer->frames, or NULL. */
	struct udlink_frame *(*next)(struct udlink_peer *peer);
	/* Returns 0; -ENOMEM; or -EAGAIN if the frame has given up its turn. */
	int (*write)(struct udlink_peer *peer, struct udlink_frame *frame, void *wire);
	/* Takes the frames, whose list is not used again. No other frame in flight may be freed. */
	void (*acked)(struct udlink_peer *peer, struct list_head *frames);
	/* Roughly how many bulk frames are to come. */
	u64 (*backlog)(struct udlink_peer *peer);
	/*
	 * Frames come in any order and any number of times. Returns 0; -EALREADY for
	 * one that came before; -EPROTO; or another error to have it sent again.
	 */
	int (*arrived)(struct udlink_peer *peer, const struct udlink_wire_frame *frame);
	/* Every acknowledgement has room for these. */
	void (*write_credit)(struct udlink_peer *peer, struct udlink_wire_credit *wire);
	void (*read_credit)(struct udlink_peer *peer, const struct udlink_wire_credit *wire);
};

struct udlink_reliable_rail {
	struct udlink_wire_rail address;
	struct udlink_tally *tally;
	bool up;
	u16 epoch;		/* a stretch of packets in which senders count */
	u32 depth;		/* of the receive queue */
	u32 packets_left;
	u32 senders;
	u32 past_senders;
	u64 epoch_at;
};

struct udlink_reliable {
	/* Set before udlink_reliable_init(). */
	const struct udlink_reliable_ops *ops;
	const struct udlink_carrier_ops *carrier;
	struct udlink_account *account;
	struct udlink_tally *tally;	/* for what concerns no single rail */
	u64 incarnation;
	u64 secret;			/* random, and never sent */
	u64 timeout;			/* the silence that a peer is allowed */
	u32 mtu;			/* for peers yet to come; every rail carries it */
	bool has_rc;

	u64 now;
	bool due;
	bool closing;
	bool ack_soon;
	u64 retry_at;			/* when to ask for memory again */
	u32 rail_count;
	struct udlink_path *straight_path;	/* and size of the packet that is being written */
	u32 straight_size;
	u32 full_rails;			/* a bit for each with no room, in this round */
	struct udlink_reliable_rail rails[UDLINK_LOCAL_RAIL + 1];

	struct udlink_table peers;	/* by incarnation */
	struct udlink_peer **slots;	/* by handle */
	struct udlink_peer **timers;	/* a heap, as long as slots */
	u32 slot_count;
	u32 next_slot;
	u32 timer_count;
	u32 peer_count;
	u32 sessions;
	u32 generation;
	u32 last_session;
	struct list_head ready;		/* peers that may have a packet to send */
	struct list_head turns;		/* those that wait for room to do so */
	struct list_head forgotten;	/* those with no session that nobody holds */
	u32 remembered[UDLINK_REMEMBERED];	/* handles, past their quarantine */
	u32 next_remembered;
};

#define udlink_for_each_path(path, peer) \
	for (path = (peer)->paths; path != (peer)->paths + (peer)->path_count; path++)

/* The peer may be freed meanwhile. */
#define udlink_for_each_peer(peer, slot, reliable) \
	for (slot = 0; (peer = udlink_peer_next(reliable, &(slot)));)

static inline struct udlink_path *udlink_peer_path(struct udlink_peer *peer, u32 id)
{
	return id < peer->path_count ? &peer->paths[id] : NULL;
}

static inline u32 udlink_peer_slot(const struct udlink_peer *peer)
{
	return peer->handle & (UDLINK_MAX_PEERS - 1);
}

static inline struct udlink_peer *udlink_peer_get(struct udlink_reliable *reliable, u32 handle)
{
	struct udlink_peer *peer;

	/* The mask keeps speculation inside the array too. */
	peer = reliable->slots[handle & (reliable->slot_count - 1)];
	return peer && peer->handle == handle ? peer : NULL;
}

static inline struct udlink_peer *udlink_peer_find(struct udlink_reliable *reliable,
						   u64 incarnation)
{
	return udlink_table_first(&reliable->peers, incarnation, 0, struct udlink_peer,
				  by_incarnation);
}

/* Has the next progress look at @peer. */
static inline void udlink_peer_wake(struct udlink_peer *peer)
{
	if (!peer->open)
		return;
	peer->reliable->due = true;
	if (list_empty(&peer->ready))
		list_add_tail(&peer->ready, &peer->reliable->ready);
}

/* Something has begun to wait for the peer, so its silence must be timed. */
static inline void udlink_peer_watch(struct udlink_peer *peer)
{
	if (unlikely(peer->tick_at == UDLINK_NEVER || !peer->confirmed))
		udlink_peer_wake(peer);
}

/* Something could not go on for lack of memory: has progress run again in a while. */
static inline void udlink_reliable_retry(struct udlink_reliable *reliable)
{
	reliable->retry_at = min_t(u64, reliable->retry_at, reliable->now + UDLINK_RETRY_DELAY);
	reliable->due = true;
}

static inline void udlink_path_count(struct udlink_peer *peer, const struct udlink_path *path,
				     enum udlink_counter_id id)
{
	udlink_count(peer->reliable->rails[path->rail].tally, id);
}

static inline bool udlink_path_usable(const struct udlink_peer *peer,
				      const struct udlink_path *path)
{
	const struct udlink_reliable_rail *rail = &peer->reliable->rails[path->rail];

	return peer->local || (rail->up && rail->address.link == path->remote.link);
}

static inline u32 udlink_path_window(const struct udlink_path *path)
{
	return min(path->window, path->peer_window);
}

static inline struct udlink_frame *udlink_path_oldest(const struct udlink_path *path)
{
	return list_first_entry(&path->flights, struct udlink_frame, queue);
}

static inline bool udlink_path_has_room(const struct udlink_path *path)
{
	return path->live &&
	       (!path->in_flight ||
		(path->in_flight < udlink_path_window(path) &&
		 path->next_number - udlink_path_oldest(path)->number < UDLINK_WIRE_MAX_WINDOW));
}

/* The calls are listed from the bottom up. A file uses only those above its own. */

/* pacing.c */
void udlink_pacing_init(struct udlink_path *path);
void udlink_pacing_sample(struct udlink_path *path, u64 now, const struct udlink_frame *frame,
			  u32 delay_us);
void udlink_pacing_delivered(struct udlink_path *path, u32 packets, u32 most_ahead);
void udlink_pacing_lost(struct udlink_path *path);
void udlink_pacing_marked(struct udlink_path *path, u16 marks);
struct udlink_path *udlink_pacing_choose(struct udlink_peer *peer, bool bulk);

/* timer.c */
void udlink_timer_update(struct udlink_peer *peer);
void udlink_timer_stop(struct udlink_peer *peer);

/* One of the peer's times has been set to @time. */
static inline void udlink_timer_by(struct udlink_peer *peer, u64 time)
{
	if (unlikely(time < peer->deadline))
		udlink_timer_update(peer);
}

static inline u64 udlink_timers_next(const struct udlink_reliable *reliable)
{
	return reliable->timer_count ? reliable->timers[0]->deadline : UDLINK_NEVER;
}

/* ack.c */
void udlink_ack_advance(struct udlink_path *path, u32 top);
void udlink_ack_next_epoch(struct udlink_reliable *reliable, u32 index);
void udlink_ack_write(struct udlink_peer *peer, struct udlink_path *path,
		      struct udlink_wire_ack *ack);

/* Has the packet that is being taken acknowledged without delay. */
static inline void udlink_ack_soon(struct udlink_peer *peer)
{
	peer->reliable->ack_soon = true;
}

/* Counts a packet that was taken whole, and whose bit is set. */
static __always_inline void udlink_ack_note(struct udlink_peer *peer, struct udlink_path *path,
					    bool urgent)
{
	struct udlink_reliable *reliable = peer->reliable;
	struct udlink_reliable_rail *rail = &reliable->rails[path->rail];

	if (unlikely(path->epoch != rail->epoch)) {
		path->epoch = rail->epoch;
		rail->senders++;
	}
	if (unlikely(!--rail->packets_left))
		udlink_ack_next_epoch(reliable, path->rail);

	/* While a gap is fresh, the sender needs each report to judge it. */
	if (++path->unacked >= UDLINK_ACK_BATCH || urgent || reliable->ack_soon ||
	    (path->seen[0] & 0xf) != 0xf) {
		reliable->ack_soon = false;
		path->ack_due = true;
		udlink_peer_wake(peer);
	} else if (peer->flush_at == UDLINK_NEVER) {
		peer->flush_at = reliable->now + UDLINK_ACK_DELAY;
		udlink_timer_by(peer, peer->flush_at);
	}
}

/* path.c */
void udlink_path_init(struct udlink_peer *peer, struct udlink_path *path, u8 id,
		      const struct udlink_wire_rail *remote);
void udlink_path_forget_route(struct udlink_peer *peer, struct udlink_path *path);
void udlink_path_move(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_rail *remote);
bool udlink_paths_live(struct udlink_peer *peer);
void udlink_path_arm(struct udlink_peer *peer, struct udlink_path *path);
void udlink_path_suspend(struct udlink_peer *peer, struct udlink_path *path);
void udlink_path_solicit(struct udlink_peer *peer, struct udlink_path *path);
int udlink_path_acked(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_ack *ack, bool answer);
void udlink_path_expire(struct udlink_peer *peer, struct udlink_path *path, bool needs_answer);

/* peer.c */
int __must_check udlink_peers_init(struct udlink_reliable *reliable);
void udlink_peers_destroy(struct udlink_reliable *reliable);
/* Frees those whose quarantine is over, and returns when the next one's is. */
u64 udlink_peers_reap(struct udlink_reliable *reliable);
struct udlink_peer *udlink_peer_next(struct udlink_reliable *reliable, u32 *slot);
struct udlink_peer *udlink_peer_create(struct udlink_reliable *reliable, u64 incarnation, u32 mtu,
				       const struct udlink_wire_rail *address);
void udlink_peer_count(struct udlink_peer *peer, bool counted);
void udlink_peer_rename(struct udlink_peer *peer);
/* For a peer with no session. Its user calls this too, when peer->kept falls to 0. */
void udlink_peer_retire(struct udlink_peer *peer);
void udlink_peer_free(struct udlink_peer *peer);
void udlink_peer_describe(const struct udlink_peer *peer, struct udlink_wire_address *address);

/* session.c */
int __must_check udlink_session_open(struct udlink_peer *peer);
int __must_check udlink_session_meet(struct udlink_peer *peer, u32 remote_session,
				     const struct udlink_wire_hello *hello);
void udlink_session_end(struct udlink_peer *peer, int error);
void udlink_session_restart(struct udlink_peer *peer, const u32 *mark, bool always);
bool udlink_session_has_traffic(struct udlink_peer *peer);
bool udlink_session_needs_answer(struct udlink_peer *peer);
void udlink_session_tend(struct udlink_peer *peer);
void udlink_session_expire(struct udlink_peer *peer);

/* transmit.c */
void udlink_transmit(struct udlink_reliable *reliable);
void udlink_transmit_reset(struct udlink_reliable *reliable, u32 rail,
			   const struct udlink_wire_rail *to,
			   const struct udlink_wire_header *cause, u8 reason, const u32 *mark);
/*
 * The straight way out, for a new frame. Unless it would have to queue, begin takes it
 * and returns where to write it, and end must follow at once.
 */
void *udlink_transmit_begin(struct udlink_peer *peer, struct udlink_frame *frame);

static inline void udlink_transmit_end(struct udlink_reliable *reliable)
{
	struct udlink_path *path = reliable->straight_path;

	reliable->carrier->transmit(reliable, path->rail, &path->remote, &path->route,
				    reliable->straight_size);
}

/* Queues a small frame, which in a stream may wait up to a round trip for others. */
void udlink_transmit_later(struct udlink_peer *peer, struct udlink_frame *frame);

/* receive.c: @packet is untrusted, and is not kept. */
void udlink_reliable_receive(struct udlink_reliable *reliable, u32 rail,
			     const struct udlink_wire_rail *source, const void *packet, u32 size);

/* Before that, for a packet on which a switch has marked congestion. */
void udlink_reliable_marked(struct udlink_reliable *reliable, u32 rail, const void *packet, u32 size);

/* Returns 0 or -EPROTO. */
int udlink_receive_ack(struct udlink_peer *peer, const struct udlink_wire_header *header,
		       const struct udlink_wire_ack *ack);

/*
 * The straight way in, for a user that can take a packet's frames by itself. Returns
 * the path, and *@from, if the packet is just the next one in a settled session. The
 * user then ends with udlink_receive_taken(), or gives it to udlink_reliable_receive().
 */
static __always_inline struct udlink_path *
udlink_receive_predict(struct udlink_reliable *reliable, const struct udlink_wire_rail *source,
		       const struct udlink_wire_header *header, struct udlink_peer **from)
{
	struct udlink_peer *peer;
	struct udlink_path *path;

	if (header->version != UDLINK_WIRE_VERSION ||
	    (header->flags & ~UDLINK_HEADER_ACK_NOW) != UDLINK_HEADER_NUMBERED ||
	    be64_to_cpu(header->to) != reliable->incarnation)
		return NULL;
	peer = udlink_peer_find(reliable, be64_to_cpu(header->from));
	if (!peer || !peer->confirmed || be32_to_cpu(header->to_session) != peer->session ||
	    be32_to_cpu(header->from_session) != peer->remote_session ||
	    header->path >= peer->path_count)
		return NULL;
	path = &peer->paths[header->path];
	if (!path->live || be32_to_cpu(header->number) != path->top ||
	    !udlink_wire_rail_is(&path->remote, source))
		return NULL;
	*from = peer;
	return path;
}

/* This leaves nothing for progress to do, unless an acknowledgement falls due. */
static __always_inline void udlink_receive_taken(struct udlink_peer *peer, struct udlink_path *path,
						 const struct udlink_wire_header *header)
{
	path->seen[1] = path->seen[1] << 1 | path->seen[0] >> 63;
	path->seen[0] = path->seen[0] << 1 | 1;
	path->top++;
	path->received_at = peer->reliable->now;
	peer->silent_ticks = 0;
	udlink_ack_note(peer, path, header->flags & UDLINK_HEADER_ACK_NOW);
}

/* reliable.c */
int __must_check udlink_reliable_init(struct udlink_reliable *reliable);
/* No session and nothing kept may be left. Also after udlink_reliable_init() has failed. */
void udlink_reliable_destroy(struct udlink_reliable *reliable);
/* Before the first peer. @depth is that of the rail's receive queue. */
void udlink_reliable_add_rail(struct udlink_reliable *reliable, u32 depth,
			      struct udlink_tally *tally);
void udlink_reliable_add_local_rail(struct udlink_reliable *reliable, u32 depth);
void udlink_reliable_set_rail(struct udlink_reliable *reliable, u32 rail,
			      const struct udlink_wire_rail *address, bool up);
void udlink_reliable_set_timeout(struct udlink_reliable *reliable, u64 timeout);
void udlink_reliable_describe(const struct udlink_reliable *reliable,
			      struct udlink_wire_address *address);
int __must_check udlink_peer_insert(struct udlink_reliable *reliable,
				    const struct udlink_wire_address *address, u32 *handle);
void udlink_peer_forget(struct udlink_peer *peer);
void udlink_reliable_expire(struct udlink_reliable *reliable);
/* Transmits, and returns when to call udlink_reliable_expire() and this again. */
u64 udlink_reliable_progress(struct udlink_reliable *reliable);
/* Each peer gets a goodbye once nothing is left to reach it, and no stranger a session. */
void udlink_reliable_close(struct udlink_reliable *reliable);
/* Ends every session without a word. */
void udlink_reliable_abandon(struct udlink_reliable *reliable, int error);

#endif
