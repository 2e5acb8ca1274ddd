/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The ends of a conversation. A message's bytes follow from its tag, and an
 * operation's user_data is its tag unless the test says otherwise.
 */
#ifndef MESSAGE_PARTY_H
#define MESSAGE_PARTY_H

#include "support/support.h"

#define KIB		1024UL
#define MIB		(1024 * KIB)
#define ANY		UDLINK_PEER_ANY
#define ALL_BITS	(~0ULL)
/* A peer timeout that a test can wait out, and that a live peer in a slow guest still meets. */
#define SHORT_TIMEOUT_MS 4000
/* One for a peer that is known to be out of reach. */
#define BRIEF_TIMEOUT_MS 300
#define DEFAULT_TIMEOUT_MS 600000

/* A length for each way that a message travels. */
#define TINY		48
#define SHORT		1000
#define SEGMENTED	(12 * KIB)
#define RENDEZVOUS	(200 * KIB)
#define WAYS		4
extern const size_t way_length[WAYS];

/* Lengths on and around every boundary, up to a megabyte. */
extern const size_t edge_length[];
extern const unsigned int edge_lengths;

struct party {
	struct udlink_endpoint *endpoint;
	/* The number, here, of the one it talks to. */
	uint32_t peer;
};

struct pair {
	struct party near, far;
};

/* The endpoint sleeps at once, since tests drive many from one thread. */
struct party party_open(enum side side);
struct udlink_msg_address address_of(struct party party);
/* The same endpoint, talking to another. */
struct party party_to(struct party party, struct udlink_msg_address address);
/* Two that know each other, and have sent nothing yet. */
struct pair pair_open(void);
/* The same with one or two rails each. On RoCE the second is second_rxe.sh's. */
struct pair pair_on_rails(unsigned int near_rails, unsigned int far_rails);
const char *rail_device(enum side side, unsigned int rail);
struct udlink_msg_config configure(struct party party, struct udlink_msg_config config);
void set_peer_timeout(struct party party, uint32_t ms);
/* A round sends before it publishes, so a peer may hear of a completion before the ring does. */
void await_round_end(struct party party);
long counter(struct party party, const char *name);
long rail_counter(struct party party, unsigned int rail, const char *name);

/* The same endpoint, receiving from anyone. */
static inline struct party anyone(struct party party)
{
	party.peer = ANY;
	return party;
}

/* Submits an operation with the party's peer, and these other fields. */
#define SUBMIT(call, party, ...) \
	call((party).endpoint, &(struct udlink_msg){ .peer = (party).peer, __VA_ARGS__ })
#define SEND(party, ...) MUST(SUBMIT(udlink_msg_send, party, __VA_ARGS__))
#define RECV(party, ...) MUST(SUBMIT(udlink_msg_recv, party, __VA_ARGS__))
/* These give the completion. */
#define PROBE(party, ...) \
	(MUST(SUBMIT(udlink_msg_probe, party, __VA_ARGS__)), next_probe(party))
#define PROBE_FINDS(party, ...) ({					\
	struct udlink_completion found_;				\
									\
	REQUIRE(EVENTUALLY(!(found_ = PROBE(party, __VA_ARGS__)).status)); \
	found_;								\
})

/* Memory with a guard behind it, which buffer_free() checks. */
void *buffer_new(size_t len);
void buffer_free(void *buffer, size_t len);
void *payload_new(size_t len, uint64_t tag);

/* Starts a send from memory that is never freed, unless it was copied. */
void start_send(struct party party, size_t len, uint64_t tag, uint32_t flags);
/* Posts a receive into a new buffer. */
void post_recv(struct party party, size_t len, uint64_t tag);

/* Other completions are passed over, and must have succeeded. */
struct udlink_completion next_send(struct party party);
struct udlink_completion next_recv(struct party party);
struct udlink_completion next_probe(struct party party);

/* The receive, into a buffer_new() of len, holds that whole message. Frees the buffer. */
void check_received(const struct udlink_completion *received, size_t len, uint64_t tag);
/* Posts a receive, and waits for that message. */
void receive(struct party party, size_t len, uint64_t tag);
/* One message, from start to finish. */
void transfer(struct party from, struct party to, size_t len, uint64_t tag);

/* Returns once the party has a session with its peer, and nothing in flight. */
void greet(struct party from, struct party to);

/* A series is a message of len bytes for each tag from first up to end. */
void inject_series(struct party party, size_t len, uint64_t first, uint64_t end);
/* These take whatever comes next from the party's peer, so that a hole would show. */
void post_recv_next(struct party party, size_t len);
void receive_series(struct party party, size_t len, uint64_t first, uint64_t end);

/* Silent, empty messages for each tag from first up to end, and their receives from the last. */
void flood(struct party party, uint64_t first, uint64_t end, uint32_t flags);
void take_in_reverse(struct party party, uint64_t first, uint64_t end);

/* Drains the party's peer, for as long as anything may take. */
int drain(struct party party);
/* Whether a drain is still waiting after QUIET_MS. */
bool drain_waits(struct party party);

/*
 * A stream is count messages under one tag, whose lengths cycle through
 * edge_length[]. The receiver checks their order and bytes, and posts some of
 * its receives late. Each call returns when its end is done.
 */
void stream_send(struct party party, unsigned int count);
void stream_receive(struct party party, unsigned int count);
/* Both at once, on one endpoint. */
void stream_exchange(struct party party, unsigned int count);
/* Both ways between the two, with a thread for the far one. */
void stream_between(struct pair pair, unsigned int count);

/* A party in a process of its own. */
struct child {
	pid_t pid;
	struct udlink_msg_address address;
};

/* Runs body on the far side, with a party that talks to parent. */
struct child child_party(struct party parent, void (*body)(struct party party));
void wait_until_stopped(pid_t pid);

/* The endpoints on this side's port that have outlived their files. */
long lingering(enum side side);
/* Moves this process to a new cgroup, whose kernel memory the other call gives. */
void enter_own_cgroup(void);
long own_kernel_bytes(void);
/* The whole node's, since VmPin leaves out udlink's. Lags by a second for a user without rights. */
long pinned_pages(void);
/* Becomes a user without rights who may lock this much. */
void limit_memlock(size_t bytes);

#endif
