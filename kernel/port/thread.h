/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's progress thread. It exists while it has clients, and serves them in turn. */
#ifndef UDLINK_THREAD_H
#define UDLINK_THREAD_H

#include <linux/completion.h>
#include <linux/cpumask.h>
#include <linux/mutex.h>
#include <linux/wait.h>

/* Both calls return whether the client is busy. Neither may wait for a process. */
struct udlink_thread_client {
	struct list_head node;
	bool (*poll)(struct udlink_thread_client *client);
	/* The thread means to sleep: arrange to get by without it. */
	bool (*rest)(struct udlink_thread_client *client);
};

struct udlink_thread {
	struct mutex task_lock;		/* protects task and cpus */
	struct task_struct *task;
	cpumask_var_t cpus;
	struct completion started;

	struct mutex clients_lock;	/* held for each turn round the clients */
	struct list_head clients;

	wait_queue_head_t sleep;
	atomic_t woken;
};

int __must_check udlink_thread_init(struct udlink_thread *thread);
void udlink_thread_destroy(struct udlink_thread *thread);

int __must_check udlink_thread_add(struct udlink_thread *thread,
				   struct udlink_thread_client *client);
/* The thread has left @client when this returns. */
void udlink_thread_remove(struct udlink_thread *thread, struct udlink_thread_client *client);
void udlink_thread_wake(struct udlink_thread *thread);

int __must_check udlink_thread_set_cpus(struct udlink_thread *thread, const char *list);
ssize_t udlink_thread_show_cpus(struct udlink_thread *thread, char *page);

#endif
