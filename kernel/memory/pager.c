// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The pager brings in the pages that a copy found missing. It holds no lock
 * meanwhile, so a slow fault delays only the endpoint's other faults.
 *
 * It is a thread and not a work item because a fault can last as long as a
 * userfaultfd handler likes, and only SIGKILL ends the wait.
 */
#include <linux/kthread.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "compat/compat.h"
#include "memory/memory.h"

#define UDLINK_PAGER_WATCH	(100 * NSEC_PER_MSEC)

void udlink_pager_init(struct udlink_pager *pager)
{
	init_waitqueue_head(&pager->wait);
	INIT_LIST_HEAD(&pager->asked);
	INIT_LIST_HEAD(&pager->served);
}

/* Cuts short the fault that is being served. */
static void udlink_pager_interrupt(struct udlink_pager *pager)
{
	if (pager->holds_mm)
		send_sig(SIGKILL, pager->thread, 1);
}

void udlink_pager_withdraw(struct udlink_buffer *buffer)
{
	struct udlink_pager *pager = &buffer->memory->pager;

	list_del(&buffer->fault_node);
	buffer->paging = false;
	if (pager->serving != buffer)
		return;
	pager->serving = NULL;
	udlink_pager_interrupt(pager);
}

/* Changes no byte: the operation may have ended, and the memory be in other use. */
static bool udlink_pager_fault_in(struct mm_struct *mm, const struct udlink_buffer *request)
{
	char __user *start = request->start + request->fault_offset;
	size_t left = request->fault_size;

	kthread_use_mm(mm);
	if (access_ok(start, left))
		left = request->writable ? fault_in_safe_writeable(start, left) :
					   fault_in_readable(start, left);
	kthread_unuse_mm(mm);
	return !left;
}

/* Takes the first request, with a reference to the address space. */
static bool udlink_pager_begin(struct udlink_memory *memory, struct udlink_buffer *request)
{
	struct udlink_pager *pager = &memory->pager;
	struct udlink_buffer *first;
	bool begun;

	mutex_lock(memory->lock);
	first = list_first_entry_or_null(&pager->asked, struct udlink_buffer, fault_node);
	begun = first && mmget_not_zero(memory->mm);
	if (begun) {
		*request = *first;
		pager->serving = first;
		pager->holds_mm = true;
	} else if (first) {
		udlink_pager_withdraw(first);
	}
	mutex_unlock(memory->lock);
	return begun;
}

static void udlink_pager_end(struct udlink_memory *memory, bool present)
{
	struct udlink_pager *pager = &memory->pager;

	mutex_lock(memory->lock);
	/* A fault that was cut short says nothing about the memory, and is tried again. */
	if (pager->serving && !signal_pending(current)) {
		pager->serving->bad = !present;
		list_move_tail(&pager->serving->fault_node, &pager->served);
		memory->ops->paged(memory);
	}
	pager->serving = NULL;
	pager->holds_mm = false;
	mutex_unlock(memory->lock);
	mmput_async(memory->mm);
}

static int udlink_pager_run(void *data)
{
	struct udlink_memory *memory = data;
	struct udlink_buffer request;

	/* Pages follow the address space, but a kernel thread's page tables would be free. */
	set_active_memcg(memory->account->memcg);
	/* A page comes from the node that first touches it. */
	set_cpus_allowed_ptr(current, cpumask_of_node(memory->numa_node));
	allow_signal(SIGKILL);
	while (!kthread_should_stop()) {
		if (wait_event_interruptible(memory->pager.wait, kthread_should_stop() ||
					     !list_empty(&memory->pager.asked)) ||
		    signal_pending(current))
			flush_signals(current);
		else if (udlink_pager_begin(memory, &request))
			udlink_pager_end(memory, udlink_pager_fault_in(memory->mm, &request));
		cond_resched();
	}
	set_active_memcg(NULL);
	return 0;
}

/* Returns 0 or -ENOMEM. */
int udlink_pager_ask(struct udlink_buffer *buffer, u64 offset, u32 size)
{
	struct udlink_memory *memory = buffer->memory;
	struct udlink_pager *pager = &memory->pager;
	struct task_struct *thread = pager->thread;

	if (!thread)
		thread = kthread_run(udlink_pager_run, memory, "udlink-pager/%u", memory->id);
	if (IS_ERR(thread))
		return -ENOMEM;
	pager->thread = thread;

	udlink_count(memory->tally, UDLINK_C_PAGE_WAITS);
	buffer->fault_offset = offset;
	buffer->fault_size = size;
	buffer->paging = true;
	if (list_empty(&pager->asked))
		memory->ops->paged(memory);
	list_add_tail(&buffer->fault_node, &pager->asked);
	wake_up(&pager->wait);
	return 0;
}

struct udlink_buffer *udlink_pager_next(struct udlink_pager *pager)
{
	struct udlink_buffer *buffer;

	buffer = list_first_entry_or_null(&pager->served, struct udlink_buffer, fault_node);
	if (buffer)
		udlink_pager_withdraw(buffer);
	return buffer;
}

/*
 * A stalled fault must not keep a dead process's address space, and with it the
 * endpoint, alive. Returns when to look again.
 */
u64 udlink_pager_watch(struct udlink_memory *memory, u64 now)
{
	struct udlink_pager *pager = &memory->pager;

	if (likely(list_empty(&pager->asked)))
		return UDLINK_NEVER;
	if (atomic_read(&memory->mm->mm_users) == 1)
		udlink_pager_interrupt(pager);
	return now + UDLINK_PAGER_WATCH;
}

/* Without the lock, once every operation has ended. */
void udlink_pager_destroy(struct udlink_pager *pager)
{
	if (pager->thread)
		kthread_stop(pager->thread);
}
