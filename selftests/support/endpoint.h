/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Short ways to say, through libudlink, what most tests say. */
#ifndef SUPPORT_ENDPOINT_H
#define SUPPORT_ENDPOINT_H

#include <pthread.h>

#include "fabric.h"

/* The defaults, on this port. They point into it. */
struct udlink_options options_for(const struct test_port *port);
struct udlink_endpoint *endpoint_open_with(enum udlink_service service,
					   const struct udlink_options *options);
struct udlink_endpoint *endpoint_open(const struct test_port *port, enum udlink_service service);

/* The address of the endpoint's own QP. */
struct udlink_addr endpoint_addr(struct udlink_endpoint *endpoint, const struct test_port *port);
long endpoint_counter(struct udlink_endpoint *endpoint, const char *name);

/* Waits for the next completion that is not an event. */
struct udlink_completion next_completion(struct udlink_endpoint *endpoint);
/* Waits for a completion of this type. Others are passed over, and must have succeeded. */
struct udlink_completion next_of_type(struct udlink_endpoint *endpoint, uint32_t type);
/* Waits for an event, passing over everything else. */
void await_event(struct udlink_endpoint *endpoint, enum udlink_event event);
/* Whether nothing but events completes within QUIET_MS. */
bool stays_quiet(struct udlink_endpoint *endpoint);

/* Sends len patterned bytes and returns the send's status. */
int dgram_status(struct udlink_endpoint *endpoint, const struct udlink_addr *to, size_t len);
/* Sends len patterned bytes to an echo and checks what comes back. */
void dgram_round_trip(struct udlink_endpoint *endpoint, const struct udlink_addr *to, size_t len);

/* A thread that returns each datagram to its sender, and answers each MAD with its data. */
struct echo {
	struct udlink_endpoint *endpoint;
	pthread_t thread;
	_Atomic long answered;
	_Atomic long failed;
};

/* The thread is the endpoint's reaper until it is stopped. */
struct echo *echo_start(struct udlink_endpoint *endpoint);
/* Closes the endpoint too. Returns how many answers could not be sent. */
long echo_stop(struct echo *echo);

#endif
