/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each service, and the one-sided accesses, have two worker processes, one on each
 * side, that talk to each other. A worker opens one endpoint after another and
 * accounts for every operation on it, while the supervisor disturbs the node.
 */
#ifndef SOAK_SOAK_H
#define SOAK_SOAK_H

#include "support/support.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define SERVICES	4
#define WORKERS		(2 * SERVICES)
/* Operations that a worker keeps under way. */
#define WINDOW		16
#define PEER_TIMEOUT_MS	(5000 * board->slowness)

/* The kinds of traffic. Each must get through again after every disturbance. */
enum flow {
	DATAGRAMS, SHARED_MADS, ALTERNATE_MADS, RMPP_MADS, ALTERNATE_RMPP_MADS, MESSAGES, ACCESSES, FLOWS
};

/* What became of an operation that was accepted. */
enum fate {
	SUCCEEDED,
	FAILED,		/* it completed with an error */
	CUT_OFF,	/* its endpoint reported ENODEV first */
	FATES
};

/* Where a worker's present endpoint is. A torn read is just one more bad address. */
struct whereabouts {
	uint32_t qpn;
	uint16_t lid;
	struct udlink_msg_address address;
	uint64_t key;	/* of its exposure */
};

/* Shared by all the processes. */
struct board {
	/* The last number of the node's IP addresses. */
	_Atomic unsigned int host;
	/* Stretches every time limit and pause, for the debug kernel. */
	unsigned int slowness;
	_Atomic bool finish;
	_Atomic bool fork_misbehaved;
	/* Numbers endpoints and streams, so that none is taken for an earlier one. */
	_Atomic uint32_t names;
	_Atomic long forks, submitted, fates[FATES];
	struct {
		struct whereabouts whereabouts;
		_Atomic long endpoints;
		/* Its name, which is below those of its streams; 0 from just before it closes. */
		_Atomic uint32_t open_endpoint;
		/* The name of the stream of its last send that failed. */
		_Atomic uint32_t failed_stream;
		_Atomic long verified[FLOWS];
		_Atomic int last_error;
	} workers[WORKERS];
};

extern struct board *board;

struct operation {
	uint64_t number;	/* its user_data; 0 while this entry is free */
	uint32_t type;
	int64_t began;
	unsigned int detail;	/* the service's own */
};

struct worker {
	unsigned int index;
	const struct service *service;
	struct udlink_endpoint *endpoint;
	uint32_t name;
	uint64_t last_number;
	struct operation window[WINDOW];
	unsigned int under_way;
};

struct service {
	enum udlink_service id;
	/* A bit for each enum flow. */
	unsigned int flows;
	/* What an operation may fail with, beside what any may. Ends with 0. */
	int errors[6];
	/* Each of these may be NULL. Returns 0, or an error that makes the endpoint useless. */
	int (*opened)(struct worker *worker);
	void (*arrived)(struct worker *worker, const struct udlink_completion *arrival);
	void (*completed)(struct worker *worker, const struct operation *operation,
			  const struct udlink_completion *completion);
	/* Starts operations; while @ending, only those that bring the others to an end. */
	void (*submit)(struct worker *worker, bool ending);
};

extern const struct service datagram_service, mad_service, message_service, access_service;

/* A worker's whole life, in a process of its own. The argument is its index. */
void worker_main(void *index);
const struct service *service_of(unsigned int worker);

/* A free entry with its number, or NULL. Pass the submitting call's result to worker_began(). */
struct operation *worker_prepare(struct worker *worker, uint32_t type);
bool worker_began(struct worker *worker, struct operation *operation, int result);
/* Ends the test unless the service may fail so. */
void worker_check_error(const struct worker *worker, int error);
void worker_verified(const struct worker *worker, enum flow flow);

const struct whereabouts *partner_of(const struct worker *worker);
/* The partner's own QP. InfiniBand ignores the family. */
struct udlink_addr partner_addr(const struct worker *worker, int family);

#endif
