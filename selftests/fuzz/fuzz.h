/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Fuzzers of the module. Each works in rounds: it opens endpoints, does what a
 * sound program might, spoils some of that, and closes them. A round's choices
 * follow from its seed, but the kernel's timing does not.
 */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "dice.h"
#include "support/support.h"

#define AGENTS		4
#define MAX_ENTRIES	4096
/* Every message endpoint exposes the arena under this. */
#define ARENA_KEY	0xa2e7a
#define QP1_QKEY	0x80010000U

/* An endpoint under test. */
struct subject {
	struct raw raw;
	const struct test_port *port;
	enum udlink_service service;
	/* Where its datagrams and MADs go; for messages, who they go to. */
	struct udlink_addr partner;
	uint32_t peer;
	/* What the kernel last gave out. */
	uint32_t region, handle;
	/* A second thread writes to the rings. */
	bool scribbled;
	/* It gets operations that subject_submit() has not seen. */
	bool unaudited;

	/* An entry's user_data is its index here. */
	uint32_t submitted;
	enum { OWED, OWED_IF_FAILED, PAID } __attribute__((packed)) debts[MAX_ENTRIES];
	struct udlink_sqe history[MAX_ENTRIES];
};

/* A submission with what belongs in its slot. */
struct entry {
	struct udlink_sqe sqe;
	uint8_t payload[UDLINK_MAX_MTU];
};

/* main.c */
struct score {
	unsigned long inputs;
	/* Completions and calls that succeeded, and those that did not. */
	unsigned long accepted, refused;
};

extern struct test_port ports[2];
extern struct score score;

/* subject.c */
struct udlink_setup setup_for(enum udlink_service service);
/* Takes over the descriptor that a setup returned. */
struct subject *subject_adopt(int fd, const struct test_port *port,
			      const struct udlink_setup *setup);
/* The flags of open() choose the rights. */
struct subject *subject_open(const struct test_port *port, struct udlink_setup setup, int flags);
struct udlink_msg_peer subject_as_peer(const struct subject *subject);
void subject_add_peer(struct subject *subject, struct udlink_msg_peer peer);
/* Makes the two partners, where their services allow. */
void subject_introduce(struct subject *a, struct subject *b);
/* Publishes an entry, and tells whether there was room. */
bool subject_submit(struct subject *subject, struct entry *entry);
/* Enters, and checks what has completed. */
void subject_turn(struct subject *subject, unsigned int wait_ms);
/* Checks that every entry completes. Its partner must be gone, or out of reach. */
void subject_audit(struct subject *subject);
void subject_close(struct subject *subject);

/* entries.c */
void arena_create(void);
/* Memory that the kernel may be pointed at. Now and then it is absent, read-only or unmapped. */
uint64_t arena_pointer(size_t len);
/* Within a few bytes of memory that cannot be written, or not even read. */
uint64_t arena_bad_pointer(void);
struct udlink_msg_region arena_region(void);
struct udlink_exposure arena_exposure(void);
struct udlink_agent_attr agent_of(unsigned int number);
/* One of a few multicast groups, as a destination. */
struct udlink_addr any_group(void);
/* Fills in an entry that a sound program might submit. */
void entry_make(const struct subject *subject, struct entry *entry);
void entry_spoil(struct entry *entry);

/* One round of each. */
void fuzz_ioctls(enum udlink_service service);
void fuzz_rings(enum udlink_service service);
void fuzz_packets(enum udlink_service service);

/* Any four rounds in a row cover every service. Messages have the most code. */
static inline enum udlink_service service_of(unsigned long seed)
{
	if (seed % 2)
		return UDLINK_SERVICE_MESSAGE;
	return seed % 4 ? UDLINK_SERVICE_MAD : UDLINK_SERVICE_DATAGRAM;
}

#endif
