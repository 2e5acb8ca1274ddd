/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the files of the protocol share, and the host does not see. */
#ifndef UDLINK_PROTOCOL_INTERNAL_H
#define UDLINK_PROTOCOL_INTERNAL_H

#include "host.h"

#define UDLINK_ACK_DELAY	NSEC_PER_MSEC
#define UDLINK_SLOT_BITS	18

/* Shorter messages are cheaper to copy than to pin. */
#define UDLINK_LANE_SHORTEST	SZ_128K
/* So many bytes pay for opening a lane. */
#define UDLINK_LANE_WORTH	SZ_4M

/* A frame that is sent again until a packet that held it is acknowledged. */
struct udlink_frame {
	struct list_head queue;		/* peer->frames, flights or parked */
	struct udlink_outgoing *out;	/* for EAGER, ANNOUNCE and DATA */
	union {
		struct {
			u64 serial;
			u64 wanted;
		};
		struct {
			struct udlink_lane_end end;
			u32 id;
			u8 path;
		} lane;
	};
	u32 segment;			/* for GRANT, the number of them */
	u8 type;
	bool leads;			/* the first in its packet */
	bool resent;
	u8 ahead;			/* packets in flight before its own */
	u32 number;
	u32 lag;			/* how old that count was, in ns */
	u64 sent_at;
};

/* One of our rails and one of the peer's, with its own packet numbers. */
struct udlink_path {
	struct udlink_wire_rail remote;
	struct list_head flights;
	u64 seen[UDLINK_WIRE_SPAN / 64];
	u64 received_at;	/* of the newest numbered packet */
	u64 probe_at;

	u32 top;		/* the peer's next number, as far as we know */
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
	u8 id;
	u8 rail;
	u8 in_flight;
	u8 window;		/* what the network carries */
	u8 peer_window;		/* what the peer's receive queue holds */
	u8 growth;
	u8 reordering;		/* packets that may overtake one not lost */
	u8 probes;		/* unanswered */
	u8 strikes;		/* those during which another path answered */
	u8 unacked;
	bool live:1;
	bool measured:1;
	bool had_loss:1;
	bool urged:1;		/* the newest packet asked for a prompt ack */
	bool other_answered:1;
	bool ack_due:1;
	bool answer_due:1;
	bool probe_due:1;
};

struct udlink_credit {
	u32 used;
	u32 limit;
};

/* A peer has this only while it has a lane. */
struct udlink_lane_set {
	struct udlink_peer *peer;
	struct udlink_lane *lanes[2][UDLINK_WIRE_RAILS];	/* by reads and path */
	struct list_head fetches;	/* messages that wait for a slot */
	struct list_head due;
};

#define udlink_for_each_piece(piece, lane) \
	for (piece = (lane)->pieces; piece < (lane)->pieces + UDLINK_WIRE_SLOTS; piece++)

struct udlink_peer {
	struct udlink_keys_node by_incarnation;
	struct udlink_proto *proto;
	u32 handle;
	int error;		/* not 0: the session is over */
	u32 session;
	u32 remote_session;	/* 0 until its HELLO came */
	u32 retired_session;
	u16 tx_mtu;
	u16 rx_mtu;
	u8 path_count;
	u8 silent_ticks;
	u8 goodbyes;
	bool held:1;		/* the program inserted it */
	bool contacted:1;
	bool confirmed:1;	/* it has our HELLO */
	bool leaving:1;
	bool bulk_turn:1;
	bool out_of_credit:1;
	bool has_lanes:1;	/* so its HELLO said */
	u8 lane_frames;		/* queued or in flight */
	s16 lane_demand;
	u32 timer_index;
	u32 charged;		/* eager sends whose credit is yet to return */
	u32 expecting;		/* messages that need more from it */

	u64 deadline;		/* in the heap; a dead peer's time of death */
	u64 tick_at;
	u64 ack_at;
	u64 tx_serial;
	u64 rx_serial;
	struct udlink_credit tx_credit[UDLINK_CREDIT_KINDS];
	struct udlink_credit rx_credit[UDLINK_CREDIT_KINDS];

	struct list_head ready;
	struct list_head idle;		/* proto->starved or proto->forgotten */
	struct list_head frames;	/* to be sent next */
	struct list_head waiting;	/* sends, in order */
	struct list_head granted;	/* sends that may send data, or abort */
	struct hlist_head outgoing;
	struct hlist_head incoming;
	struct hlist_head posted;
	struct list_head unexpected;
	struct list_head for_handlers;	/* behind one that was announced */

	struct udlink_lane_set *lanes;
	struct udlink_path *more_paths;
	struct udlink_path first_path;
};

static inline struct udlink_path *udlink_peer_path(struct udlink_peer *peer,
						   u32 id)
{
	if (id >= peer->path_count)
		return NULL;
	return id ? &peer->more_paths[id - 1] : &peer->first_path;
}

#define udlink_for_each_path(path, peer)				\
	for (path = &(peer)->first_path; path;				\
	     path = udlink_peer_path(peer, path->id + 1))

static inline u32 udlink_peer_slot(const struct udlink_peer *peer)
{
	return peer->handle & (BIT(UDLINK_SLOT_BITS) - 1);
}

/* Have the next round of progress look at @peer. */
static inline void udlink_peer_wake(struct udlink_peer *peer)
{
	if (list_empty(&peer->ready) && !peer->error)
		list_add_tail(&peer->ready, &peer->proto->ready);
}

static inline void udlink_proto_count(struct udlink_proto *proto, u32 rail,
				enum udlink_stat stat)
{
	udlink_host_count(proto, rail, stat, 1);
}

static inline void udlink_proto_count_message(struct udlink_proto *proto,
					enum udlink_stat stat, u64 length)
{
	udlink_proto_count(proto, 0, stat);
	udlink_host_count(proto, 0, stat + 1, length);
}

static inline enum udlink_space
udlink_envelope_space(const struct udlink_envelope *envelope)
{
	return envelope->flags & UDLINK_ENVELOPE_SPACE;
}

/* stock.c */
void udlink_stocks_init(struct udlink_proto *proto);
void udlink_stocks_destroy(struct udlink_proto *proto);
void *udlink_proto_zalloc(struct udlink_proto *proto, size_t size);
void udlink_proto_retry(struct udlink_proto *proto);
void *udlink_stock_get(struct udlink_proto *proto, struct udlink_stock *stock);
void udlink_stock_put(struct udlink_proto *proto, struct udlink_stock *stock,
		      void *object);
struct udlink_stock *udlink_stock_for(struct udlink_proto *proto, u32 length);

/* peer.c */
struct udlink_peer *udlink_peer_find(struct udlink_proto *proto,
				     u64 incarnation);
struct udlink_peer *udlink_peer_create(struct udlink_proto *proto,
				       u64 incarnation, u32 mtu,
				       const struct udlink_wire_rail *rail);
void udlink_peer_retire(struct udlink_peer *peer);
void udlink_peer_free(struct udlink_peer *peer);

/* session.c */
void udlink_session_open(struct udlink_peer *peer);
int udlink_session_meet(struct udlink_peer *peer, u32 remote_session,
			const struct udlink_wire_hello *hello);
void udlink_session_drop_sends(struct udlink_peer *peer, int error);
void udlink_session_end(struct udlink_peer *peer, int error);
bool udlink_session_has_traffic(struct udlink_peer *peer);
bool udlink_session_busy(struct udlink_peer *peer);
bool udlink_session_needs_answer(struct udlink_peer *peer);

/* timer.c */
void udlink_timer_update(struct udlink_peer *peer);
void udlink_timer_stop(struct udlink_peer *peer);
void udlink_timers_run(struct udlink_proto *proto);
u64 udlink_timers_next(const struct udlink_proto *proto);

/* path.c */
void udlink_path_init(struct udlink_peer *peer, struct udlink_path *path, u8 id,
		      const struct udlink_wire_rail *remote);
bool udlink_path_usable(const struct udlink_peer *peer,
			const struct udlink_path *path);
bool udlink_path_calm(const struct udlink_peer *peer,
		      const struct udlink_path *path);
bool udlink_paths_live(struct udlink_peer *peer);
void udlink_path_suspend(struct udlink_peer *peer, struct udlink_path *path);
void udlink_path_solicit(struct udlink_peer *peer, struct udlink_path *path);
void udlink_path_sent(struct udlink_peer *peer, struct udlink_path *path);
int udlink_path_acked(struct udlink_peer *peer, struct udlink_path *path,
		      const struct udlink_wire_ack *ack, bool answer);
void udlink_path_expire(struct udlink_peer *peer, struct udlink_path *path);

/* pacing.c */
void udlink_pacing_init(struct udlink_path *path);
void udlink_pacing_stamp(struct udlink_path *path, u64 now,
			 struct udlink_frame *frame);
void udlink_pacing_sample(struct udlink_path *path, u64 now,
			  const struct udlink_frame *frame, u32 delay_us);
void udlink_pacing_delivered(struct udlink_path *path,
			     const struct udlink_frame *frame);
void udlink_pacing_lost(struct udlink_path *path);
bool udlink_pacing_wants_ack(const struct udlink_path *path);
struct udlink_path *udlink_pacing_choose(struct udlink_peer *peer, bool bulk);

/* ack.c */
bool udlink_ack_plausible(const struct udlink_path *path, u32 number);
bool udlink_ack_has_seen(const struct udlink_path *path, u32 number);
void udlink_ack_advance(struct udlink_path *path, u32 top);
void udlink_ack_note(struct udlink_peer *peer, struct udlink_path *path,
		     u32 number, bool urgent);
void udlink_ack_write(struct udlink_peer *peer, struct udlink_path *path,
		      struct udlink_wire_ack *ack);

/* credit.c */
void udlink_budgets_share(struct udlink_proto *proto);
void udlink_budgets_feed_starved(struct udlink_proto *proto);
void udlink_credit_open(struct udlink_peer *peer);
void udlink_credit_close(struct udlink_peer *peer);
bool udlink_credit_allows(const struct udlink_peer *peer, u64 serial,
			  u32 charge);
void udlink_credit_consume(struct udlink_peer *peer, u32 charge);
bool udlink_credit_low(const struct udlink_peer *peer);
void udlink_credit_write(struct udlink_peer *peer,
			 struct udlink_wire_credit *wire);
void udlink_credit_read(struct udlink_peer *peer,
			const struct udlink_wire_credit *wire);

static inline u32 udlink_credit_left(const struct udlink_credit *credit)
{
	return credit->limit - credit->used;
}

/* outgoing.c */
struct udlink_frame *udlink_frame_queue(struct udlink_peer *peer, u8 type,
					u64 serial);
struct udlink_frame *udlink_frame_next(struct udlink_peer *peer);
void udlink_frame_free(struct udlink_peer *peer, struct udlink_frame *frame);
int udlink_frame_read(struct udlink_frame *frame, void *payload, u32 size);
struct udlink_outgoing *udlink_outgoing_find(struct udlink_peer *peer,
					     u64 serial);
void udlink_outgoing_settle(struct udlink_outgoing *out);
void udlink_outgoing_abort(struct udlink_outgoing *out, int error);
void udlink_outgoing_close(struct udlink_outgoing *out, int error);
void udlink_outgoing_drop(struct udlink_outgoing *out, int error);
int udlink_outgoing_grant(struct udlink_peer *peer,
			  const struct udlink_wire_grant *grant);

/* transmit.c */
void udlink_transmit(struct udlink_proto *proto);
void udlink_transmit_reset(struct udlink_proto *proto, u32 rail,
			   const struct udlink_wire_rail *to,
			   const struct udlink_wire_header *cause, u8 reason);

/* incoming.c: these return -EALREADY for a frame that came before. */
int udlink_incoming_eager(struct udlink_peer *peer,
			  const struct udlink_wire_eager *eager, u32 size);
int udlink_incoming_announce(struct udlink_peer *peer,
			     const struct udlink_wire_announce *announce);
int udlink_incoming_data(struct udlink_peer *peer,
			 const struct udlink_wire_data *data, u32 size);
int udlink_incoming_abort(struct udlink_peer *peer,
			  const struct udlink_wire_transfer *abort);
u32 udlink_incoming_first_missing(struct udlink_peer *peer, u64 serial);
int udlink_incoming_add_buffer(struct udlink_incoming *in, u32 length);
void udlink_incoming_set_state(struct udlink_incoming *in,
			       enum udlink_incoming_state state);
void udlink_incoming_unlist(struct udlink_incoming *in);
void udlink_incoming_orphan(struct udlink_incoming *in, int error);

/* match.c */
void udlink_match_arrival(struct udlink_incoming *in);
void udlink_match_withdraw(struct udlink_incoming *in);
void udlink_posted_fail(struct udlink_proto *proto,
			struct udlink_posted *posted, int error);
void udlink_posted_fail_from(struct udlink_peer *peer, int error);

/* delivery.c */
void udlink_delivery_start(struct udlink_incoming *in,
			   struct udlink_posted *posted);
void udlink_delivery_advance(struct udlink_incoming *in);
void udlink_delivery_retry(struct udlink_proto *proto);
void udlink_delivery_stop(struct udlink_incoming *in, int error);
void udlink_handler_arrival(struct udlink_incoming *in);

/* lane.c */
void udlink_lanes_init(struct udlink_lanes *lanes);
void udlink_lanes_progress(struct udlink_proto *proto);
void udlink_lanes_close_all(struct udlink_proto *proto);
void udlink_lanes_wake(struct udlink_peer *peer);
void udlink_lanes_demand(struct udlink_peer *peer, u64 length);
int udlink_lanes_frame(struct udlink_peer *peer,
		       const struct udlink_wire_lane *wire);
void udlink_lanes_withdraw(struct udlink_peer *peer, const void *message);
void udlink_lanes_leave_path(struct udlink_peer *peer, u32 path);
void udlink_lanes_end(struct udlink_peer *peer);
void udlink_piece_begin(struct udlink_piece *piece,
			enum udlink_piece_state state);

/* fetch.c */
void udlink_fetch_begin(struct udlink_incoming *in);
void udlink_fetch_resume(struct udlink_incoming *in);
void udlink_fetch_abandon(struct udlink_incoming *in);
void udlink_fetch_admit(struct udlink_proto *proto);
void udlink_fetch_serve(struct udlink_lane_set *set);
int udlink_fetch_notice(struct udlink_piece *piece,
			const struct udlink_wire_notice *notice);
void udlink_fetch_release(struct udlink_piece *piece, bool came);

/* expose.c */
int udlink_expose_serve(struct udlink_lane *lane);
int udlink_expose_notice(struct udlink_piece *piece,
			 const struct udlink_wire_notice *notice);
void udlink_expose_end(struct udlink_outgoing *out);
void udlink_expose_release(struct udlink_piece *piece);

#endif
