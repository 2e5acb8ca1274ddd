/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* For debugging and tests. None of it is ABI. */
#ifndef UDLINK_DEBUGFS_H
#define UDLINK_DEBUGFS_H

#include <linux/types.h>

struct udlink_port;

enum udlink_fault {
	UDLINK_FAULT_POOL_REFILL,
	UDLINK_FAULT_AH_CREATE,
	UDLINK_NR_FAULTS
};

#ifdef CONFIG_FAULT_INJECTION_DEBUG_FS
bool udlink_should_fail(enum udlink_fault fault);
#else
static inline bool udlink_should_fail(enum udlink_fault fault)
{
	return false;
}
#endif

void udlink_debugfs_init(void);
void udlink_debugfs_exit(void);
void udlink_debugfs_add(struct udlink_port *port);
void udlink_debugfs_remove(struct udlink_port *port);

#endif
