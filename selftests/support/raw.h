/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An endpoint driven through the uapi alone, for what the library would never send. */
#ifndef SUPPORT_RAW_H
#define SUPPORT_RAW_H

#include "fabric.h"

struct raw {
	int fd;
	struct udlink_setup setup;
	struct udlink_rings *rings;
};

/* Returns what the call does, or a negative errno. */
int raw_ioctl(int fd, unsigned long request, const void *arg);

/* Sets up and maps an endpoint on the service's own node. Returns 0 or a negative errno. */
int raw_try_open(struct raw *raw, const struct test_port *port, struct udlink_setup setup);
struct raw raw_open(const struct test_port *port, struct udlink_setup setup);
void raw_close(struct raw *raw);

/* The address of the endpoint's own QP. */
struct udlink_addr raw_addr(const struct raw *raw, const struct test_port *port);

struct udlink_sqe *raw_sqe(const struct raw *raw, uint32_t index);
void *raw_sq_slot(const struct raw *raw, uint32_t index);

/* Publishes an entry. A payload gives sqe->len bytes of its slot, as far as they fit. */
void raw_push(struct raw *raw, const struct udlink_sqe *sqe, const void *payload);
/* Enters without polling, and wakes the progress thread if it asks for that. */
int raw_enter(struct raw *raw, uint32_t min_complete, int64_t timeout_ms);
/* Takes a ready completion with no system call. payload is NULL or a slot's size. */
bool raw_pop(struct raw *raw, struct udlink_cqe *cqe, void *payload);
/* Waits for the next completion that is not an event. */
struct udlink_cqe raw_next(struct raw *raw, void *payload);
/* Submits an entry and returns its status, passing over arrivals. */
int raw_status(struct raw *raw, const struct udlink_sqe *sqe, const void *payload);

#endif
