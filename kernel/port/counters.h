/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_COUNTERS_H
#define UDLINK_COUNTERS_H

#include <linux/percpu.h>
#include <rdma/udlink_types.h>

/* Not kept for each endpoint. */
#define UDLINK_PORT_ONLY	BIT(31)

enum udlink_counter_id {
#define UDLINK_COUNTER(id, ...) UDLINK_C_##id,
#include "port/counter_list.h"
#undef UDLINK_COUNTER
	UDLINK_NR_COUNTERS
};

struct udlink_counter_def {
	const char *name;
	u32 flags;
};

extern const struct udlink_counter_def udlink_counter_defs[UDLINK_NR_COUNTERS];

struct udlink_counters {
	u64 value[UDLINK_NR_COUNTERS];
};

/* An endpoint's share of a port's counters. Its owner serializes updates. */
struct udlink_tally {
	struct udlink_counters __percpu *port;
	struct udlink_counters own;
};

/* Any context. */
static inline void udlink_port_count(struct udlink_counters __percpu *counters,
				     enum udlink_counter_id id, s64 delta)
{
	this_cpu_add(counters->value[id], delta);
}

static inline void udlink_count_add(struct udlink_tally *tally, enum udlink_counter_id id,
				    s64 delta)
{
	udlink_port_count(tally->port, id, delta);
	WRITE_ONCE(tally->own.value[id], tally->own.value[id] + delta);
}

static inline void udlink_count(struct udlink_tally *tally, enum udlink_counter_id id)
{
	udlink_count_add(tally, id, 1);
}

u64 udlink_counters_sum(struct udlink_counters __percpu *counters, enum udlink_counter_id id);

#endif
