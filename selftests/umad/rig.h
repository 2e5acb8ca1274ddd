/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A client and a server on libibumad, whichever one the loader found. */
#ifndef UMAD_RIG_H
#define UMAD_RIG_H

#include <infiniband/umad.h>

#include "support/support.h"

#define MAD_SIZE ((int)sizeof(struct umad_packet))

/* In a test's body: the call returns result and sets errno to error. */
#define EXPECT_FAILURE(result, error, call) do {	\
	int got_ = (call);				\
	int errno_ = errno;				\
							\
	EXPECT_EQ(result, got_);			\
	EXPECT_EQ(error, errno_);			\
} while (0)

struct end {
	struct test_port port;
	int id;
	int agent;
};

/* What an open port takes and gives. */
struct buffer {
	struct ib_user_mad header;
	struct umad_packet mad;
};

struct rig {
	struct end client, server;
};

/* A port with no agent yet. */
struct end end_open(enum side side);
/* The server's agent takes Get, Set and METHOD_UNANSWERED of the class. */
struct rig rig_open(uint8_t mgmt_class, uint8_t rmpp_version);

/* Addresses a header to the server's QP1. */
void rig_address(const struct rig *rig, struct ib_user_mad *header);
/* A MAD of TEST_CLASS for the server. */
struct buffer rig_request(const struct rig *rig, uint8_t method, uint32_t tid);
/* Sends such a MAD, with no retry. */
void rig_ask(const struct rig *rig, uint8_t method, uint32_t tid, int timeout_ms);
/* Has the server answer what it received. */
void rig_answer(const struct rig *rig, struct buffer request);

int end_send(const struct end *end, struct buffer *buffer, int timeout_ms, int retries);
int end_try_receive(const struct end *end, struct buffer *buffer, int timeout_ms);
/* Waits for what comes next to the end's agent. */
struct buffer end_receive(const struct end *end);
/* What poll() says of the descriptor. */
int end_events(const struct end *end, int timeout_ms);

static inline uint32_t low_tid(const struct buffer *buffer)
{
	return be64toh(buffer->mad.mad_hdr.tid);
}

#endif
