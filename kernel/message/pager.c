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
#include "message/internal.h"

#define UDLINK_PAGER_WATCH	(100 * NSEC_PER_MSEC)

void udlink_pager_init(struct udlink_pager *pager)
{
	init_waitqueue_head(&pager->wait);
	INIT_LIST_HEAD(&pager->asked);
	INIT_LIST_HEAD(&pager->served);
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
static bool udlink_pager_begin(struct udlink_msg_service *msg, struct udlink_buffer *request)
{
	struct udlink_pager *pager = &msg->pager;
	struct udlink_buffer *first;
	bool begun;

	mutex_lock(&msg->ep->lock);
	first = list_first_entry_or_null(&pager->asked, struct udlink_buffer, fault_node);
	begun = first && mmget_not_zero(msg->ep->mm);
	if (begun) {
		*request = *first;
		pager->serving = first;
		pager->holds_mm = true;
	} else if (first) {
		list_del_init(&first->fault_node);
	}
	mutex_unlock(&msg->ep->lock);
	return begun;
}

static void udlink_pager_end(struct udlink_msg_service *msg, bool present)
{
	struct udlink_pager *pager = &msg->pager;

	mutex_lock(&msg->ep->lock);
	/* A fault that was cut short says nothing about the memory, and is tried again. */
	if (pager->serving && !signal_pending(current)) {
		pager->serving->bad = !present;
		list_move_tail(&pager->serving->fault_node, &pager->served);
		udlink_ep_kick(msg->ep);
	}
	pager->serving = NULL;
	pager->holds_mm = false;
	mutex_unlock(&msg->ep->lock);
	mmput_async(msg->ep->mm);
}

static int udlink_pager_run(void *data)
{
	struct udlink_msg_service *msg = data;
	struct udlink_buffer request;

	/* Pages follow the address space, but a kernel thread's page tables would be free. */
	set_active_memcg(msg->ep->account.memcg);
	allow_signal(SIGKILL);
	while (!kthread_should_stop()) {
		if (wait_event_interruptible(msg->pager.wait, kthread_should_stop() ||
					     !list_empty(&msg->pager.asked)) ||
		    signal_pending(current))
			flush_signals(current);
		else if (udlink_pager_begin(msg, &request))
			udlink_pager_end(msg, udlink_pager_fault_in(msg->ep->mm, &request));
		cond_resched();
	}
	set_active_memcg(NULL);
	return 0;
}

/* The buffer's fault_offset and fault_size say what is needed. Returns 0 or -ENOMEM. */
int udlink_pager_ask(struct udlink_msg_service *msg, struct udlink_buffer *buffer)
{
	struct udlink_pager *pager = &msg->pager;
	struct task_struct *thread = pager->thread;

	if (!thread)
		thread = kthread_run(udlink_pager_run, msg, "udlink-pager/%u", msg->ep->id);
	if (IS_ERR(thread))
		return -ENOMEM;
	pager->thread = thread;

	udlink_count(udlink_ep_tally(msg->ep), UDLINK_C_PAGE_WAITS);
	list_add_tail(&buffer->fault_node, &pager->asked);
	wake_up(&pager->wait);
	return 0;
}

/* Cuts short the fault that is being served. */
static void udlink_pager_interrupt(struct udlink_pager *pager)
{
	if (pager->holds_mm)
		send_sig(SIGKILL, pager->thread, 1);
}

void udlink_pager_withdraw(struct udlink_pager *pager, struct udlink_buffer *buffer)
{
	list_del_init(&buffer->fault_node);
	if (pager->serving != buffer)
		return;
	pager->serving = NULL;
	udlink_pager_interrupt(pager);
}

struct udlink_buffer *udlink_pager_next_served(struct udlink_pager *pager)
{
	struct udlink_buffer *buffer;

	buffer = list_first_entry_or_null(&pager->served, struct udlink_buffer, fault_node);
	if (buffer)
		list_del_init(&buffer->fault_node);
	return buffer;
}

/*
 * A stalled fault must not keep a dead process's address space, and with it the
 * endpoint, alive. Returns when to look again.
 */
u64 udlink_pager_watch(struct udlink_msg_service *msg)
{
	struct udlink_pager *pager = &msg->pager;

	if (likely(list_empty(&pager->asked)))
		return UDLINK_NEVER;
	if (atomic_read(&msg->ep->mm->mm_users) == 1)
		udlink_pager_interrupt(pager);
	return msg->ep->now + UDLINK_PAGER_WATCH;
}

/* Without the lock, once every operation has ended. */
void udlink_pager_destroy(struct udlink_pager *pager)
{
	if (pager->thread)
		kthread_stop(pager->thread);
}
