/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A simulated fabric of nodes that run the module's own protocol files.
 * Time is virtual, and all chance comes from one seed.
 */
#ifndef SIM_H
#define SIM_H

#include "host.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))

#define US	1000ULL
#define MS	(1000 * US)
#define SECOND	(1000 * MS)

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

#define RECEIVE_QUEUE	256
/* The status of an operation that has not completed. */
#define PENDING		1

struct packet {
	struct list_head queue;
	struct node *from;
	struct node *to;
	struct udlink_wire_rail source;
	u32 rail;		/* at the receiver */
	u32 size;
	u8 bytes[];
};

struct rail {
	u64 latency;
	u64 ps_per_byte;
	bool cut;		/* it loses everything, and nobody is told */
	u64 busy_until;
	u64 rc_busy_until;
	u64 bytes_sent;
	struct list_head received;
	u32 queued;
	u8 *buffer;
};

struct node_options {
	u32 rails;
	u32 mtu;
	u32 announcements;
	u64 budget;
	u64 timeout;
	u64 packet_cost;	/* the time that it takes to receive one */
	u32 lanes;
	u32 lane_calm;
	bool no_rc;
	u64 memlock;
};

/* What one node sends to another. */
struct flow {
	bool inserted;
	u32 handle;
	struct list_head unmatched;
	struct list_head for_handlers;
};

struct node {
	struct udlink_proto proto;
	struct node_options options;
	u32 index;
	bool running;
	struct rail rails[UDLINK_WIRE_RAILS];
	u64 run_at;
	u64 deadline;
	u64 stalled_until;
	bool stopped;		/* the program takes no handler messages */
	struct node *receiving_from;

	struct flow **flows;	/* by the other node's index */
	u32 flow_count;
	struct list_head posted;	/* the model's queues */
	struct list_head unexpected;

	u64 stats[UDLINK_STATS];
	u64 packets_sent;
	u64 overflows;
	u64 allocations;
	u64 memory;
	u64 peak_memory;
	u64 pinned;
	u32 qps;
};

/* The program's side of an operation. Its memory is made up as it is used. */
struct operation {
	struct node *node;
	int status;
	bool faulting;
	u32 pins;
	u64 bad_from;		/* the offset from which its memory is missing */
};

struct message {
	struct operation op;
	struct udlink_envelope envelope;
	struct udlink_outgoing *out;
	struct list_head queue;
	struct list_head handler_queue;
	struct node *to;
	bool await_ack;
	bool silent;
	bool matched;
	bool delivered;
};

struct range {
	u64 start;
	u64 end;
	struct range *next;
};

struct receive {
	struct operation op;
	struct udlink_posted posted;
	struct list_head queue;
	struct node *source;
	struct message *message;	/* what the model says it gets */
	u64 written;
	u64 unwritten;		/* before the first byte that was */
	struct range *fetched;	/* by lanes */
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

struct world {
	u64 now;
	struct weather weather;
	/* Sees each packet first, and returns true if it has taken it. */
	bool (*intercept)(struct packet *packet);
	/* Packets are being forged, so what arrives cannot be checked. */
	bool lawless;
	void (*forge_notice)(struct udlink_wire_notice *notice);
	bool rc_blocked;
	u32 large;		/* the chance that a random message is long enough for a lane */
	struct qp *qps;
	u32 last_key;
	struct node **nodes;
	u32 node_count;
	u64 pending_sends;
	u64 pending_receives;
	u64 undelivered;
	u64 delivered;
};

extern struct world world;

/* world.c */
extern u64 sim_messages;
void sim_fail(const char *file, int line, const char *what) __attribute__((noreturn));
void sim_note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void random_seed(u64 seed);
u64 random_below(u64 limit);
bool chance(u32 thousandths);
void *world_alloc(size_t size);
void world_at(u64 time, void (*action)(void *), void *argument);
bool world_step(u64 limit);
void world_run(u64 duration);
void world_settle(void);
void world_end(void);

/* network.c */
struct udlink_wire_rail rail_address(const struct node *node, u32 rail);
struct packet *packet_alloc(u32 size);
struct packet *packet_copy(const struct packet *packet);
void packet_deliver(struct packet *packet, u64 delay);
void packet_free(void *packet);
void packet_arrive(void *packet);

/* node.c */
struct node *node_of(struct udlink_proto *proto);
struct node *node_create(struct node_options options);
void node_start(struct node *node);
void node_wake(struct node *node, u64 time);
void node_set_link(struct node *node, u32 rail, bool up);
void node_close(struct node *node);
void node_crash(struct node *node);
struct flow *node_flow(struct node *from, struct node *to);
struct udlink_peer *node_peer(struct node *node, struct node *other);

/* program.c */
struct message *message_create(struct node *from, struct node *to, u64 tag, u64 length);
struct message *message_send(struct message *message);
struct message *send_tagged(struct node *from, struct node *to, u64 tag, u64 length);
struct receive *receive_create(struct node *node, struct node *source, u64 tag, u64 capacity);
struct receive *receive_post(struct receive *receive);
struct receive *post_tagged(struct node *node, struct node *source, u64 tag, u64 capacity);
void receive_claim(struct receive *receive, bool discard);
void exchange(struct node *from, struct node *to, u64 length);
void program_take_handlers(struct node *node);

/* model.c */
void model_sent(struct message *message);
void model_arrival(struct node *from, struct node *to, bool expected);
struct message *model_probe(const struct receive *receive);
void model_post(struct receive *receive);
void model_take(struct message *message, struct receive *receive);
struct message *model_next_handler(struct node *from, struct node *to);

struct sim_case {
	const char *name;
	void (*run)(void);
};

#define CASE(function)	{ #function, function }

/* Each ends with an empty case. */
extern const struct sim_case traffic_cases[], session_cases[], flow_cases[];
extern const struct sim_case rail_cases[], lane_cases[], hostile_cases[];

/* traffic.c */
void traffic_step(struct node **nodes, u32 count);
void traffic_drain(struct node **nodes, u32 count);

/* hostile.c */
u64 lawless_round(bool (*forge)(struct packet *packet), u32 steps);

#endif
