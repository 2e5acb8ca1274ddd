/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Other processes and threads, and this one's rights. */
#ifndef SUPPORT_PROCESS_H
#define SUPPORT_PROCESS_H

#include <pthread.h>
#include <sys/types.h>

#include "check.h"

/* Runs a command line and returns its exit status. */
__printf(1, 2) int shell(const char *format, ...);

/* Runs body in a child, which exits with 0 if it returns and dies with its parent. */
pid_t child_start(void (*body)(void *arg), void *arg);
/* Waits for a child, and tells whether its body returned. */
bool child_passed(pid_t child);
/* Kills a child, which must not have ended by itself, and waits for it. */
void child_kill(pid_t pid);
/* Zeroed memory that children share. */
void *shared_alloc(size_t size);

pthread_t thread_start(void *(*body)(void *arg), void *arg);

/* The state letter in /proc: R, S, T and so on. */
char task_state(pid_t task);
/* The first task whose name starts so, or 0. */
pid_t task_find(const char *prefix);

void become_nobody(void);
/* Takes a capability out of this thread's effective set, or puts it back. */
void capability_set(int capability, bool effective);
/* Makes /sys/fs/cgroup/NAME if need be, and moves this process there. */
void cgroup_enter(const char *name);

#endif
