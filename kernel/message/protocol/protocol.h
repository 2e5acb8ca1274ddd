/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The message protocol, as its host sees it. Packets and time go in; packets,
 * completions and a deadline come out, through the calls of host.h.
 *
 * The host makes one call at a time for each udlink_proto, and follows every
 * batch of calls with udlink_proto_progress(), which alone transmits data.
 * Times are nanoseconds on a clock that never goes back.
 */
#ifndef UDLINK_PROTOCOL_PROTOCOL_H
#define UDLINK_PROTOCOL_PROTOCOL_H

#include "table.h"
#include "wire.h"

#ifndef __KERNEL__
#define UDLINK_NEVER			U64_MAX
#endif

#define UDLINK_PROTO_MAX_PEERS		BIT(18)
#define UDLINK_PROTO_MAX_MASKED		16384
#define UDLINK_PROTO_ANNOUNCEMENTS	163840
#define UDLINK_PROTO_BUDGET		SZ_32M
#define UDLINK_PROTO_EAGER_LIMIT	SZ_32K
#define UDLINK_PROTO_LANES		16
#define UDLINK_PROTO_LANE_CALM		1024

struct udlink_peer;

struct udlink_proto_config {
	u64 incarnation;
	u64 secret;		/* random, and never sent */
	u64 timeout;		/* the silence after which a peer is dead */
	u64 budget;		/* bytes of unexpected data */
	u32 announcements;	/* unexpected messages of any kind */
	u32 eager_limit;	/* the longest message sent without a grant */
	u32 mtu;		/* for peers yet to come; every rail carries it */
	u32 lanes;		/* the most at a time, of both kinds */
	u32 lane_calm;		/* packets since a loss, for a path to carry one */
};

struct udlink_envelope {
	u64 tag;		/* or the number of the handler */
	u64 immediate;
	u64 length;
	u8 flags;		/* UDLINK_ENVELOPE_* */
};

/* A message being sent. */
struct udlink_outgoing {
	/* The host fills these in before udlink_outgoing_start(). */
	struct udlink_envelope envelope;
	void *owner;		/* NULL once the send has completed */
	u8 *data;		/* our copy; the host fills a short message's */
	bool await_ack;		/* complete only when acknowledged */
	bool silent;		/* the program takes it as sent already */

	bool admitted;		/* it has a serial number and has used credit */
	bool announced;
	bool await_grant;
	bool faulted;		/* its memory is away until the host resumes it */
	bool aborted;
	bool owes_abort;
	u8 pieces;		/* that lanes have pinned */
	u32 frames;		/* that point here */
	u32 next_segment;
	u32 granted;
	u32 segments;
	u64 wanted;
	u64 serial;
	struct udlink_peer *peer;
	struct list_head queue;		/* peer->waiting or peer->granted */
	struct hlist_node of_peer;
	struct list_head parked;	/* frames that wait for its memory */
	struct udlink_keys_node by_serial;
	u8 tiny[UDLINK_WIRE_TINY];
};

enum udlink_incoming_state {
	UDLINK_INCOMING_EARLY,		/* not whole, or not yet its turn */
	UDLINK_INCOMING_UNEXPECTED,
	UDLINK_INCOMING_CLAIMED,
	UDLINK_INCOMING_QUEUED,		/* for a handler */
	UDLINK_INCOMING_MATCHED,
	UDLINK_INCOMING_DONE,
};

/* A message being received. The host may read the first four fields. */
struct udlink_incoming {
	struct udlink_envelope envelope;
	struct udlink_peer *peer;
	u64 wanted;		/* the length, cut to the receive's capacity */
	u8 *data;		/* the payload, if wanted is short */

	enum udlink_incoming_state state;
	int error;
	bool announced;
	bool owes_grant;
	bool listed;		/* in proto->incoming */
	bool fetching;		/* lanes have it, and nothing is granted */
	u32 buffer_size;
	u32 first_missing;
	u32 granted;
	u32 segments;
	struct udlink_posted *posted;
	struct hlist_node of_peer;
	struct list_head queue;		/* unexpected, for_handlers or retries */
	struct list_head peer_queue;	/* unexpected, for_handlers or for lanes */
	struct udlink_keys_node by_serial;
	struct udlink_keys_node by_tag;
	struct udlink_keys_node by_source;
	union {
		u8 tiny[UDLINK_WIRE_TINY];
		u64 arrived[UDLINK_WIRE_GRANT_SPAN / 64];
		struct {
			u64 asked;
			u64 limit;	/* lanes bring nothing from here on */
			u8 pieces;
			bool counted;	/* towards opening a lane */
		} fetch;
	};
};

struct udlink_filter {
	u64 tag;
	u64 ignore;
	struct udlink_peer *source;	/* or NULL for any */
	enum udlink_space space;
};

/* A receive. The host owns the memory, and fills in the first three fields. */
struct udlink_posted {
	struct udlink_filter filter;
	u64 capacity;
	bool in_place;		/* even a short message is written, not handed over */

	u64 order;
	struct udlink_incoming *message;
	struct list_head queue;
	struct hlist_node of_peer;
	struct udlink_keys_node by_tag;
};

/* Freed objects of one size, kept so that steady traffic allocates nothing. */
struct udlink_stock {
	void *first;
	u32 count;
	u32 keep;
	u32 size;
};

/* One for each power of two above a tiny message, up to the longest eager. */
#define UDLINK_BUFFER_STOCKS	10

struct udlink_budget {
	u64 limit;
	u64 held;
	u64 promised;		/* credit given beyond each peer's least */
	u32 share;
};

struct udlink_proto_rail {
	struct udlink_wire_rail address;
	bool up;
	bool has_lanes;
	u16 epoch;		/* a stretch of packets in which senders count */
	u32 depth;		/* of the receive queue */
	u32 packets;
	u32 senders;
	u32 past_senders;
};

struct udlink_lanes {
	struct list_head by_use;	/* least recent first */
	struct list_head due;		/* peers' sets with something to do */
	struct list_head matched;	/* messages not yet in a set */
	u64 check_at;
	u32 count;
	u32 last_id;
};

struct udlink_proto {
	struct udlink_proto_config config;
	u64 now;
	u64 retry_at;		/* when to ask for memory again */
	u64 linger_until;
	bool closing;
	u32 rail_count;
	u32 full_rails;		/* a bit for each with no room, in this round */
	struct udlink_proto_rail rails[UDLINK_WIRE_RAILS];

	struct udlink_keys peers;	/* by incarnation */
	struct udlink_peer **slots;	/* by handle */
	struct udlink_peer **timers;	/* a heap, as long as slots */
	u32 slot_count;
	u32 next_slot;
	u32 timer_count;
	u32 peer_count;
	u32 live_count;
	u32 generation;
	u32 last_session;
	struct list_head ready;		/* peers that may have a packet to send */
	struct list_head turns;		/* those that wait for room to do so */
	struct list_head starved;	/* peers out of message credit */
	struct list_head forgotten;	/* dead peers that nobody holds */

	struct udlink_keys outgoing;	/* sends that a grant may name */
	struct udlink_keys incoming;	/* messages that a frame may name */
	struct list_head retries;	/* matched messages that lack memory */
	struct list_head for_handlers;
	struct udlink_budget budgets[UDLINK_CREDIT_KINDS];
	struct udlink_lanes lanes;

	struct udlink_keys posted;
	struct list_head exact;
	struct list_head masked;
	u32 masked_count;
	u64 next_order;
	struct udlink_keys unexpected;
	struct list_head arrivals[UDLINK_SPACE_HANDLER];
	u32 last_claim;

	struct udlink_stock frame_stock;
	struct udlink_stock outgoing_stock;
	struct udlink_stock incoming_stock;
	struct udlink_stock buffer_stocks[UDLINK_BUFFER_STOCKS];
};

/* protocol.c */
int udlink_proto_init(struct udlink_proto *proto,
		      const struct udlink_proto_config *config);
void udlink_proto_destroy(struct udlink_proto *proto);
void udlink_proto_configure(struct udlink_proto *proto,
			    const struct udlink_proto_config *config);
void udlink_proto_add_rail(struct udlink_proto *proto, u32 depth,
			   bool has_lanes);
void udlink_proto_set_rail(struct udlink_proto *proto, u32 rail,
			   const struct udlink_wire_rail *address, bool up);
void udlink_proto_address(const struct udlink_proto *proto,
			  struct udlink_wire_address *address);
u64 udlink_proto_progress(struct udlink_proto *proto, u64 now);
void udlink_proto_close(struct udlink_proto *proto, int error, u64 deadline);
void udlink_proto_abandon(struct udlink_proto *proto);

static inline bool udlink_proto_closed(const struct udlink_proto *proto)
{
	return proto->closing && !proto->live_count;
}

/* receive.c */
void udlink_proto_receive(struct udlink_proto *proto, u64 now, u32 rail,
			  const struct udlink_wire_rail *source,
			  const void *packet, u32 size);

/* peer.c */
extern const size_t udlink_peer_size;
int udlink_peer_insert(struct udlink_proto *proto,
		       const struct udlink_wire_address *address, u32 *handle);
struct udlink_peer *udlink_peer_get(struct udlink_proto *proto, u32 handle);
u32 udlink_peer_handle(const struct udlink_peer *peer);
int udlink_peer_error(const struct udlink_peer *peer);
void udlink_peer_address(const struct udlink_peer *peer,
			 struct udlink_wire_address *address);
void udlink_peer_forget(struct udlink_peer *peer);

/* outgoing.c */
struct udlink_outgoing *udlink_outgoing_alloc(struct udlink_peer *peer,
					      u64 length);
void udlink_outgoing_start(struct udlink_outgoing *out);
void udlink_outgoing_resume(struct udlink_outgoing *out);
int udlink_outgoing_cancel(struct udlink_outgoing *out);

/* match.c */
int udlink_posted_start(struct udlink_proto *proto,
			struct udlink_posted *posted);
int udlink_posted_cancel(struct udlink_proto *proto,
			 struct udlink_posted *posted);
struct udlink_incoming *udlink_match_probe(struct udlink_proto *proto,
					   const struct udlink_filter *filter);
u32 udlink_match_claim(struct udlink_incoming *in);
struct udlink_incoming *udlink_match_claimed(struct udlink_proto *proto,
					     u32 claim);
void udlink_match_take(struct udlink_incoming *in, struct udlink_posted *posted);

/* delivery.c */
void udlink_posted_resume(struct udlink_posted *posted);
struct udlink_incoming *udlink_handler_next(struct udlink_proto *proto);

/* incoming.c */
void udlink_incoming_free(struct udlink_incoming *in);

#endif
