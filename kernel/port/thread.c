// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/kthread.h>

#include "port/port.h"

static struct udlink_port *udlink_thread_port(struct udlink_thread *thread)
{
	return container_of(thread, struct udlink_port, thread);
}

static bool udlink_thread_turn(struct udlink_thread *thread, bool resting)
{
	struct udlink_thread_client *client;
	bool busy = false;

	mutex_lock(&thread->clients_lock);
	list_for_each_entry(client, &thread->clients, node)
		busy |= resting ? client->rest(client) : client->poll(client);
	mutex_unlock(&thread->clients_lock);
	return busy;
}

static bool udlink_thread_idle_too_long(struct udlink_port *port, ktime_t last_busy)
{
	int idle_us = udlink_tunable(port, UDLINK_THREAD_IDLE_US);

	return idle_us >= 0 && ktime_us_delta(ktime_get(), last_busy) >= idle_us;
}

static void udlink_thread_sleep(struct udlink_thread *thread)
{
	struct udlink_port *port = udlink_thread_port(thread);

	/* Cleared first, so that a wake-up for a new idle time, or in the last turn, counts. */
	atomic_xchg(&thread->woken, 0);
	if (udlink_tunable(port, UDLINK_THREAD_IDLE_US) < 0 || udlink_thread_turn(thread, true))
		return;

	udlink_port_count(port->counters, UDLINK_C_THREAD_SLEEPS, 1);
	wait_event_idle(thread->sleep, atomic_read(&thread->woken) || kthread_should_stop());
}

static int udlink_thread_main(void *data)
{
	struct udlink_thread *thread = data;
	ktime_t last_busy = ktime_get();

	complete(&thread->started);
	while (!kthread_should_stop()) {
		if (udlink_thread_turn(thread, false)) {
			last_busy = ktime_get();
		} else if (udlink_thread_idle_too_long(udlink_thread_port(thread), last_busy)) {
			udlink_thread_sleep(thread);
			last_busy = ktime_get();
		}
		cond_resched();
	}
	return 0;
}

void udlink_thread_wake(struct udlink_thread *thread)
{
	atomic_set(&thread->woken, 1);
	wake_up(&thread->sleep);
}

static int udlink_thread_start(struct udlink_thread *thread)
	__must_hold(&thread->task_lock)
{
	struct task_struct *task;

	init_completion(&thread->started);
	task = kthread_run(udlink_thread_main, thread, "udlink%u-poll",
			   udlink_thread_port(thread)->index);
	if (IS_ERR(task))
		return PTR_ERR(task);

	/* Newer kernels give a kthread their default CPUs as it first runs. */
	wait_for_completion(&thread->started);
	/* This fails only if all those CPUs went offline; any CPU will do then. */
	set_cpus_allowed_ptr(task, thread->cpus);
	thread->task = task;
	return 0;
}

int udlink_thread_add(struct udlink_thread *thread, struct udlink_thread_client *client)
{
	int err = 0;

	mutex_lock(&thread->task_lock);
	if (!thread->task)
		err = udlink_thread_start(thread);
	if (!err) {
		mutex_lock(&thread->clients_lock);
		list_add_tail(&client->node, &thread->clients);
		mutex_unlock(&thread->clients_lock);
		udlink_thread_wake(thread);
	}
	mutex_unlock(&thread->task_lock);
	return err;
}

void udlink_thread_remove(struct udlink_thread *thread, struct udlink_thread_client *client)
{
	mutex_lock(&thread->task_lock);
	mutex_lock(&thread->clients_lock);
	list_del(&client->node);
	mutex_unlock(&thread->clients_lock);

	if (list_empty(&thread->clients)) {
		kthread_stop(thread->task);
		thread->task = NULL;
	}
	mutex_unlock(&thread->task_lock);
}

int udlink_thread_set_cpus(struct udlink_thread *thread, const char *list)
{
	cpumask_var_t cpus;
	int err;

	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;

	mutex_lock(&thread->task_lock);
	err = udlink_parse_cpus(list, cpus);
	if (!err && thread->task)
		err = set_cpus_allowed_ptr(thread->task, cpus);
	if (!err)
		cpumask_copy(thread->cpus, cpus);
	mutex_unlock(&thread->task_lock);

	free_cpumask_var(cpus);
	return err;
}

ssize_t udlink_thread_show_cpus(struct udlink_thread *thread, char *page)
{
	ssize_t len;

	mutex_lock(&thread->task_lock);
	len = sysfs_emit(page, "%*pbl\n", cpumask_pr_args(thread->cpus));
	mutex_unlock(&thread->task_lock);
	return len;
}

int udlink_thread_init(struct udlink_thread *thread)
{
	mutex_init(&thread->task_lock);
	mutex_init(&thread->clients_lock);
	INIT_LIST_HEAD(&thread->clients);
	init_waitqueue_head(&thread->sleep);

	if (!zalloc_cpumask_var(&thread->cpus, GFP_KERNEL))
		return -ENOMEM;
	if (udlink_default_thread_cpus(thread->cpus))
		cpumask_copy(thread->cpus, cpu_possible_mask);
	return 0;
}

void udlink_thread_destroy(struct udlink_thread *thread)
{
	free_cpumask_var(thread->cpus);
}
