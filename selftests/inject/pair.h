/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The two endpoints of a scenario. */
#ifndef INJECT_PAIR_H
#define INJECT_PAIR_H

#include "inject.h"

/* Both are on one port, so that one adapter sees every call. */
extern struct udlink_endpoint *near, *far;
/* Keeps the stragglers of one try apart from the next. */
extern uint32_t serial;

int try_open(enum udlink_service service, uint32_t flags, struct udlink_endpoint **endpoint);
void open_pair(enum udlink_service service, uint32_t flags);
void close_pair(void);

bool completes_within(struct udlink_endpoint *endpoint, struct udlink_completion *completion,
		      long ms);
struct udlink_completion await(struct udlink_endpoint *endpoint, uint32_t type);
void check_nothing_more(void);

#endif
