// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* OFED includes its own headers ahead of every file. */
#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/slab.h>

#include "port/port.h"

static const struct {
	const char *name;
	int min;
	int max;
} udlink_tunable_defs[UDLINK_NR_TUNABLES] = {
	[UDLINK_POOL_LOW]		= { "pool_low", 1, 65536 },
	[UDLINK_POOL_HIGH]		= { "pool_high", 1, 65536 },
	[UDLINK_DEST_CACHE_SIZE]	= { "dest_cache_size", 1, 65536 },
	[UDLINK_DEST_MAX_AGE_MS]	= { "dest_max_age_ms", 10, 86400000 },
	[UDLINK_POLL_MAX_US]		= { "poll_max_us", 0, 10000000 },
	[UDLINK_THREAD_IDLE_US]		= { "thread_idle_us", -1, INT_MAX },
	[UDLINK_THREAD_UNPRIVILEGED]	= { "thread_unprivileged", 0, 1 },
};

struct udlink_tunables udlink_default_tunables = { {
	[UDLINK_POOL_LOW]		= 64,
	[UDLINK_POOL_HIGH]		= 256,
	[UDLINK_DEST_CACHE_SIZE]	= 4096,
	[UDLINK_DEST_MAX_AGE_MS]	= 60000,
	[UDLINK_POLL_MAX_US]		= 1000,
	[UDLINK_THREAD_IDLE_US]		= 1000,
} };

module_param_named(pool_low, udlink_default_tunables.value[UDLINK_POOL_LOW], int, 0444);
MODULE_PARM_DESC(pool_low, "Refill a port's destination pool below this many (64)");
module_param_named(pool_high, udlink_default_tunables.value[UDLINK_POOL_HIGH], int, 0444);
MODULE_PARM_DESC(pool_high, "Refill and trim it to this many (256)");
module_param_named(dest_cache_size, udlink_default_tunables.value[UDLINK_DEST_CACHE_SIZE],
		   int, 0444);
MODULE_PARM_DESC(dest_cache_size, "Destinations cached for each port (4096)");
module_param_named(dest_max_age_ms, udlink_default_tunables.value[UDLINK_DEST_MAX_AGE_MS],
		   int, 0444);
MODULE_PARM_DESC(dest_max_age_ms, "Resolve a destination again after this long (60000)");
module_param_named(poll_max_us, udlink_default_tunables.value[UDLINK_POLL_MAX_US], int, 0444);
MODULE_PARM_DESC(poll_max_us, "The longest empty polling that a program may ask for (1000)");
module_param_named(thread_idle_us, udlink_default_tunables.value[UDLINK_THREAD_IDLE_US],
		   int, 0444);
MODULE_PARM_DESC(thread_idle_us, "The progress thread sleeps after this long; -1: never (1000)");
module_param_named(thread_unprivileged, udlink_default_tunables.value[UDLINK_THREAD_UNPRIVILEGED],
		   int, 0444);
MODULE_PARM_DESC(thread_unprivileged, "1: the progress thread needs no CAP_SYS_NICE (0)");

static char *thread_cpus;
module_param(thread_cpus, charp, 0444);
MODULE_PARM_DESC(thread_cpus, "The CPUs that progress threads may run on, as a list (all)");

static char *devices[64];
static unsigned int nr_devices;
module_param_array(devices, charp, &nr_devices, 0444);
MODULE_PARM_DESC(devices, "The RDMA devices to use, with commas (all)");

const char *udlink_tunable_name(enum udlink_tunable tunable)
{
	return udlink_tunable_defs[tunable].name;
}

enum udlink_tunable udlink_tunables_check(const struct udlink_tunables *tunables)
{
	const int *value = tunables->value;
	enum udlink_tunable i;

	for (i = 0; i < UDLINK_NR_TUNABLES; i++)
		if (value[i] < udlink_tunable_defs[i].min || value[i] > udlink_tunable_defs[i].max)
			return i;
	if (value[UDLINK_POOL_LOW] > value[UDLINK_POOL_HIGH])
		return UDLINK_POOL_LOW;
	return UDLINK_NR_TUNABLES;
}

int udlink_parse_cpus(const char *list, struct cpumask *cpus)
{
	if (cpulist_parse(list, cpus) || !cpumask_intersects(cpus, cpu_online_mask))
		return -EINVAL;
	return 0;
}

int udlink_default_thread_cpus(struct cpumask *cpus)
{
	if (thread_cpus)
		return udlink_parse_cpus(thread_cpus, cpus);
	cpumask_copy(cpus, cpu_possible_mask);
	return 0;
}

bool udlink_device_wanted(const char *name)
{
	return !nr_devices || match_string((const char * const *)devices, nr_devices, name) >= 0;
}

int udlink_parameters_check(void)
{
	enum udlink_tunable bad = udlink_tunables_check(&udlink_default_tunables);
	cpumask_var_t cpus;
	int err;

	if (bad != UDLINK_NR_TUNABLES) {
		pr_err("%s must be from %d to %d%s\n", udlink_tunable_name(bad),
		       udlink_tunable_defs[bad].min, udlink_tunable_defs[bad].max,
		       bad == UDLINK_POOL_LOW ? ", and at most pool_high" : "");
		return -EINVAL;
	}

	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;
	err = udlink_default_thread_cpus(cpus);
	if (err)
		pr_err("thread_cpus must be a list with an online CPU in it\n");
	free_cpumask_var(cpus);
	return err;
}
