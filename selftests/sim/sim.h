/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A simulated fabric of nodes that run the module's own protocol files.
 * Time is virtual, and all chance comes from one seed.
 */
#ifndef SIM_H
#define SIM_H

#include "message/rc/rc.h"
#include "message/transfer/straight.h"

#define US	1000ULL
#define MS	(1000 * US)
#define SECOND	(1000 * MS)

#define DEAD_PEER_TIME	UDLINK_TRANSFER_TIMEOUT

#define CHECK(condition) \
	((condition) ? (void)0 : sim_fail(__FILE__, __LINE__, #condition))

/* Let time pass until @condition holds, which must take less than @limit. */
#define RUN_UNTIL(condition, limit) do {				\
	u64 end_ = world.now + (limit);					\
									\
	while (!(condition))						\
		if (!world_step(end_))					\
			sim_fail(__FILE__, __LINE__, "never: " #condition); \
} while (0)

#define LINK_HEADERS	64
#define RECEIVE_QUEUE	256
#define DEEPEST_QUEUE	2047
/* The status of an operation that has not completed. */
#define PENDING		1

struct packet {
	struct list_head queue;
	struct node *from;
	struct node *to;
	struct udlink_wire_rail source;
	u32 rail;		/* at the receiver */
	u32 size;
	bool switched;
	bool marked;
	u8 bytes[];
};

struct rail {
	u64 latency;
	u64 ps_per_byte;
	bool mute;		/* these two lose everything, and nobody is told */
	bool deaf;
	bool full;		/* it has refused a packet since the last round */
	u64 busy_until;
	u64 odd_ps;		/* what busy_until leaves out */
	u64 port_busy_ps;	/* until when, the switch's port that leads here */
	u64 rc_busy_until;
	u64 bytes_sent;
	struct list_head received;
	u32 queued;
	u32 depth;
	u32 depth_wanted;
	u32 overflows;
	u8 *buffer;
};

/* An option of 0 has its usual value. */
struct node_options {
	u32 rails;
	u32 mtu;
	u64 memory;		/* the account's bound */
	u64 budget;
	u64 timeout;
	u64 packet_cost;	/* the time that it takes to receive one */
	u32 channels;
	u32 calm;
	bool no_rc;
	u64 memlock;
	struct node *replaces;	/* an ended node, whose address it takes */
};

struct udlink_account {
	u64 bound;
	u64 used;
	u64 peak;
	u64 allocations;
	u64 refusals;		/* at the bound */
};

/* What one node sends to another. A moment is one of ledger_moment(). */
struct flow {
	bool inserted;
	u32 handle;

	u32 count;
	struct message *latest;
	u64 drained;		/* the moment up to which drains have answered */
	u64 loss_event;		/* the moment of the sender's last */
	u64 loss_error;		/* and of its last failed send or drain */
	struct warning *warnings;	/* that the receiver has had */
};

struct drain {
	struct udlink_drain inner;
	struct node *to;	/* or NULL for all */
	u64 started;
	int status;
};

/* The program's side of an operation. A message's memory is made up as it is used. */
struct operation {
	struct node *node;
	int status;
	bool faulting;
	u32 pins;
	u64 bad_from;		/* the offset from which its memory is missing */
};

/* Accesses have real bytes, and their buffers name this. */
struct udlink_memory {
	struct operation op;	/* stands for them all */
	const char *bad;	/* a byte that cannot be reached */
};

/* What a node exposes to random traffic. Its first word counts atomic additions. */
struct target {
	u64 *memory;
	u64 additions_started;
	u64 additions_done;
	u64 written_told;
};

struct node {
	struct udlink_transfer transfer;
	struct udlink_rc rc;
	struct udlink_account account;
	struct udlink_memory memory;
	struct target target;
	struct udlink_tally tally;
	const u64 *stats;	/* the tally's */
	struct node_options options;
	u32 index;
	u32 place;		/* the index of the first node at its address */
	u32 moves;		/* how often its LIDs have changed */
	struct node *successor;
	bool running;
	struct rail rails[UDLINK_WIRE_RAILS];
	u64 run_at;
	u64 overtaken_at;	/* a round that is still among the events */
	u64 deadline;
	u64 stalled_until;
	bool stopped;		/* the program takes no handler messages */

	struct flow **flows;	/* by the other node's index */
	u32 flow_count;
	struct list_head posted;	/* receives that have not completed */
	struct drain drain;

	/* What excuses a failure. */
	u64 ended;		/* the moment of its close or crash */
	bool crashed;
	u64 isolated;		/* the moment until which it was cut off for too long */

	u64 packets_sent;
	u64 pinned;
	u32 qps;
	u32 routes;
};

struct message {
	struct operation op;
	struct udlink_envelope envelope;
	struct udlink_send send;
	struct node *to;
	bool await_ack;
	bool silent;
	bool more;		/* others follow in the same call */

	/* The ledger's. */
	u32 number;		/* in its flow */
	struct message *earlier;
	u64 sent;		/* moments */
	u64 seen;
	const struct receive *taker;
	bool cancelled;		/* or its sender tried to */
	bool safe;		/* its sender was told so */
	bool delivered;
	bool settled;		/* it was seen, or need not be */
};

struct range {
	u64 start;
	u64 end;
	struct range *next;
};

struct receive {
	struct operation op;
	struct udlink_receive inner;
	struct list_head queue;
	struct node *source;	/* or NULL for any */
	u64 tag;
	u64 ignore;
	enum udlink_space space;
	u64 posted;		/* a moment */

	struct node *from;	/* what its completion said */
	struct message *message;
	u64 written;
	u64 unwritten;		/* before the first byte that was */
	struct range *fetched;	/* by RC */
};

struct access {
	struct node *from;
	struct node *to;
	u64 key;
	struct udlink_terms terms;
	void *data;		/* what it sends */
	void *result;
	u64 immediate;		/* if it is not 0 */
	bool fenced;
	void (*done)(struct access *access);

	int status;
	struct udlink_access inner;
};

/* Chances are in thousandths. */
struct weather {
	u32 loss;
	u32 duplication;
	u32 reordering;
	u64 reorder_delay;
	u32 no_memory;
	u32 page_faults;
	u32 rc_failures;
};

/* With a queue, every packet passes a switch, which sends at the rate of the receiver's link. */
struct fabric_switch {
	u64 queue;		/* bytes for each port; more are dropped */
	u64 mark_from;		/* or 0 */
	u64 drops;
	u64 packets;
	u64 queued;		/* the sum of what each packet found there */
};

struct world {
	u64 now;
	struct fabric_switch fabric_switch;
	struct weather weather;
	/* Sees each packet first, and returns true if it has taken it. */
	bool (*intercept)(struct packet *packet);
	/* Packets are being forged, so what arrives cannot be checked. */
	bool lawless;
	void (*forge_notice)(struct udlink_wire_notice *notice);
	bool rc_blocked;
	bool no_straight_path;
	u32 large;		/* the chance that a random message is long enough for RC */
	struct qp *qps;
	u32 last_key;
	struct node **nodes;
	u32 node_count;

	struct message **messages;
	u32 message_count;
	u64 moments;
	u64 history;		/* a digest of every completion, in order and with its time */
	u64 pending_sends;
	u64 pending_receives;
	u64 undelivered;
	u64 delivered;
};

extern struct world world;

/* The calls are listed from the bottom up. */

/* world.c */
extern u64 sim_messages;
void sim_fail(const char *file, int line, const char *what) __attribute__((noreturn));
void sim_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void random_seed(u64 seed);
u64 random_below(u64 limit);
bool chance(u32 thousandths);
/* The same for the weather, which must not change what programs choose to do. */
u64 weather_below(u64 limit);
bool strikes(u32 thousandths);
u64 digest(u64 sum, u64 value);
void *world_alloc(size_t size);
void *world_grow(void *array, size_t count, size_t size);
void world_at(u64 time, void (*action)(void *), void *argument);
bool world_step(u64 limit);
void world_run(u64 duration);
void world_settle(void);
u64 world_total(enum udlink_counter_id id);
void world_end(void);

/* ledger.c */
struct flow *node_flow(struct node *from, struct node *to);
bool receive_accepts(const struct receive *receive, const struct message *message);
u64 ledger_moment(void);
void ledger_enter(struct message *message);
struct message *ledger_find(const struct udlink_envelope *envelope);
void ledger_sent(struct message *message);
void ledger_send_ended(struct message *message, int status);
void ledger_loss_event(struct node *from, struct node *to, int status);
void ledger_drained(struct node *node);
void ledger_warned(struct node *from, struct node *to, int status);
void ledger_seen(struct message *message, const struct receive *receive, int status);
void ledger_audit(void);

/* network.c */
extern const struct udlink_carrier_ops network_ops;
struct udlink_wire_rail rail_address(const struct node *node, u32 rail);
struct packet *packet_alloc(u32 size);
struct packet *packet_copy(const struct packet *packet);
void packet_deliver(struct packet *packet, u64 delay);
void packet_free(void *packet);
void packet_arrive(void *packet);
void rail_cut(struct rail *rail, bool cut);
void node_cut(struct node *node, bool cut);

/* node.c */
struct node *node_of(struct udlink_reliable *reliable);
struct node *node_create(struct node_options options);

static inline struct node *plain_node(void)
{
	return node_create((struct node_options){});
}

struct udlink_transfer *node_enter(struct node *node);
void node_leave(struct node *node);
void node_wake(struct node *node, u64 time);
void node_set_link(struct node *node, u32 rail, bool up);
void node_move(struct node *node);
void node_close(struct node *node);
void node_crash(struct node *node);
struct udlink_stream *node_stream(struct node *node, struct node *other);
void node_insert(struct node *node, struct node *other);
void node_forget(struct node *node, struct node *other);

/* real_memory.c */
int real_access(struct udlink_buffer *buffer, u64 offset, void *data, u32 size, u64 limit);

/* memory.c */
const u8 *message_bytes(const struct message *message, u64 offset);
struct operation *operation_of(struct udlink_buffer *buffer);
bool receive_holds(const struct receive *receive, const struct message *message);

/* initiator.c */
void node_expose(struct node *node, u64 key, void *memory, u64 length, u32 rights);
void node_revoke(struct node *node, u64 key);
struct access *access_start(struct access access);
void access_ended(struct udlink_access *inner, int status);
/* Return: its status. */
int access_run(struct access access);
void random_access(struct node *node, struct node *other);
void targets_audit(void);

/* program.c */
extern const struct udlink_transfer_ops program_ops;
struct message *message_create(struct node *from, struct node *to, u64 tag, u64 length);
struct message *message_send(struct message *message);
struct message *send_tagged(struct node *from, struct node *to, u64 tag, u64 length);
void message_cancel(struct message *message);
struct receive *receive_create(struct node *node, struct node *source, u64 tag, u64 capacity);
struct receive *receive_post(struct receive *receive);
struct receive *post_tagged(struct node *node, struct node *source, u64 tag, u64 capacity);
bool receive_cancel(struct receive *receive);
void receive_claim(struct receive *receive, bool discard);
u32 sweep(struct node *node, struct node *source);
void drain_start(struct node *node, struct node *to);
void drain_end(struct node *node);
int drain(struct node *node, struct node *to, u64 timeout);
void exchange(struct node *from, struct node *to, u64 length);
void program_run(struct node *node);

struct sim_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function)	{ #function, function }

/* Each ends with an empty case. */
extern const struct sim_case traffic_cases[], session_cases[], flow_cases[], rail_cases[];
extern const struct sim_case channel_cases[], hostile_cases[], promise_cases[], storm_cases[];
extern const struct sim_case match_cases[], straight_cases[], access_cases[], atomic_cases[];
extern const struct sim_case rate_cases[];

/* traffic.c */
struct message *random_message(struct node *from, struct node *to);
struct receive *random_receive(struct node *node, struct node *source);
void traffic_act(struct node *node, struct node *other, bool sending);
void traffic_step(struct node **nodes, u32 count);
void traffic_finish(void);
void traffic_drain(void);

/* hostile.c */
u64 lawless_round(bool (*forge)(struct packet *packet), u32 steps);

#endif
