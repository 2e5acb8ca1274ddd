// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/udlink_types.h>

#include "base/base.h"

const struct udlink_counter_def udlink_counter_defs[UDLINK_NR_COUNTERS] = {
#define UDLINK_COUNTER(id, name, flags) \
	[UDLINK_C_##id] = { #name, (flags) },
#include "base/counter_list.h"
#undef UDLINK_COUNTER
};

u64 udlink_counters_sum(struct udlink_counters __percpu *counters, enum udlink_counter_id id)
{
	s64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(counters, cpu)->value[id]);

	/* We may have seen a gauge fall on one CPU and missed its rise on another. */
	return max_t(s64, sum, 0);
}
