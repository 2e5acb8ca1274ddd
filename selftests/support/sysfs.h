/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Counters, tunables and the module's other files. */
#ifndef SUPPORT_SYSFS_H
#define SUPPORT_SYSFS_H

#include "check.h"
#include "fabric.h"

/* A whole file without its last newline. It lasts until this thread's next call. */
__printf(1, 2) const char *file_text(const char *path_format, ...);
/* Returns 0 or a negative errno. */
__printf(2, 3) int file_write(const char *text, const char *path_format, ...);
/* The number after "key:", "key=" or "key " at the start of a word, or -1. */
long text_field(const char *text, const char *key);

long port_counter(const struct test_port *port, const char *name);
/* Whether no endpoint is left on the port, nor anything that one held. */
bool port_is_unused(const struct test_port *port);

/* The PDs, CQs, QPs and AHs that the port's vhca holds; 0 on RoCE. */
long adapter_objects(const struct test_port *port);

long tunable_get(const struct test_port *port, const char *name);
void tunable_set(const struct test_port *port, const char *name, long value);

/* Sets the bound on the memory of an "endpoint", a "user" or the "node", and returns the old one. */
long memory_bound_set(const char *whose, long mib);

/* Gives a test a module that nothing has used. No endpoint may be open. */
void module_reload(const char *parameters);

/* Debug kernel: fails a share of the calls at one of udlink's fault points. */
void fault_set(const char *point, unsigned int percent, int times);

#endif
