/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef UDLINK_TUNABLES_H
#define UDLINK_TUNABLES_H

#include <linux/cpumask.h>
#include <linux/types.h>

enum udlink_tunable {
	UDLINK_POOL_LOW,
	UDLINK_POOL_HIGH,
	UDLINK_DEST_CACHE_SIZE,
	UDLINK_DEST_MAX_AGE_MS,
	UDLINK_POLL_MAX_US,
	UDLINK_THREAD_IDLE_US,
	UDLINK_THREAD_UNPRIVILEGED,
	UDLINK_NR_TUNABLES
};

struct udlink_tunables {
	int value[UDLINK_NR_TUNABLES];
};

/* The module parameters: what each port starts with. */
extern struct udlink_tunables udlink_default_tunables;

const char *udlink_tunable_name(enum udlink_tunable tunable);
/* Returns the first one that is out of range, or UDLINK_NR_TUNABLES. */
enum udlink_tunable udlink_tunables_check(const struct udlink_tunables *tunables);

int __must_check udlink_parse_cpus(const char *list, struct cpumask *cpus);
int __must_check udlink_default_thread_cpus(struct cpumask *cpus);
bool udlink_device_wanted(const char *name);

int __must_check udlink_parameters_check(void);

#endif
