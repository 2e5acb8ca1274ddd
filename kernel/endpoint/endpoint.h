/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint, and the interface between it and its service.
 *
 * One mutex owns an endpoint's rails, QPs, CQs, operations and service state.
 * Its holder runs rounds (progress.c) and is a thread in a system call, the
 * progress thread or the endpoint's work item. It may allocate, but never takes a
 * page fault. Everything else kicks, or stands in. See Documentation/locking.md.
 */
#ifndef UDLINK_ENDPOINT_H
#define UDLINK_ENDPOINT_H

#include <linux/hrtimer.h>
#include <linux/kref.h>

#include "endpoint/op.h"
#include "endpoint/rings.h"
#include "port/rail.h"

/* The fields of an entry that an opcode uses. The others must be zero. */
enum udlink_sqe_field {
	UDLINK_F_RETRIES	= BIT(0),
	UDLINK_F_LEN		= BIT(1),
	UDLINK_F_BUF		= BIT(2),
	UDLINK_F_TAG		= BIT(3),
	UDLINK_F_IMM		= BIT(4),
	UDLINK_F_TARGET		= BIT(5),
	UDLINK_F_TIMEOUT	= BIT(6),
	UDLINK_F_HANDLE		= BIT(7),
	UDLINK_F_REGION		= BIT(8),
	UDLINK_F_ADDR		= BIT(9),
	UDLINK_F_DATA		= BIT(10),
};

struct udlink_opdef {
	enum udlink_op_kind kind;
	u32 flags;		/* allowed, beside UDLINK_SQE_SILENT */
	u32 fields;
	/*
	 * Returns 0 once it owns @op, which it may already have completed, or the
	 * error to refuse it with. @slot is shared memory: read it once, now.
	 */
	int (*submit)(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot);
};

struct udlink_limits {
	u32 sq_entries;
	u32 cq_entries;
	u32 max_sends;
	u32 max_recvs;
	u32 rx_depth;
};

/* Called under the endpoint's lock unless it says otherwise. Most are optional. */
struct udlink_service_ops {
	enum udlink_service id;
	const char *name;
	bool management;		/* offered by udlink_madN, not udlinkN */
	bool routes_itself;		/* takes sl, traffic_class and further rails */
	bool takes_qkey;
	struct udlink_limits defaults;
	u32 slot_size;
	size_t op_size;			/* its operations start with a struct udlink_op */
	const struct udlink_opdef *opdefs;	/* by opcode */
	unsigned int nr_opdefs;

	/* In the user's system call, with the rails attached. A failure leaves the QPs to us. */
	int (*open)(struct udlink_ep *ep, const struct udlink_setup *setup);
	/*
	 * Ends each round, before the QPs are flushed. Returns when it wants the
	 * next round at the latest, on the clock of ep->now, or UDLINK_NO_DEADLINE.
	 */
	u64 (*progress)(struct udlink_ep *ep);
	/* Has @op complete with -ECANCELED, now or soon, or returns -EALREADY. */
	int (*cancel)(struct udlink_op *op);
	/* @op is about to be freed, whether or not the service ever took it. */
	void (*release)(struct udlink_op *op);
	/* A bit for each enum udlink_event. */
	void (*rail_events)(struct udlink_rail *rail, unsigned long events);
	/*
	 * @rail is about to be detached, for -ENODEV or -ESHUTDOWN; its packets then
	 * fail through the QP's sent().
	 */
	void (*rail_detach)(struct udlink_rail *rail, int error);
	/* The process is gone. Asked after each round while true, for up to two seconds. */
	bool (*linger)(struct udlink_ep *ep);
	/* The last rail is detached. Complete every operation that is left. */
	void (*stop)(struct udlink_ep *ep, int error);
	/* With the last reference, unlocked, if open() set ep->service. */
	void (*free)(struct udlink_ep *ep);
	/* Unlocked, in the owner's address space; see udlink_ep_begin(). */
	long (*ioctl)(struct udlink_ep *ep, unsigned int cmd, void __user *arg);
};

enum udlink_ep_bit {
	UDLINK_EP_KICKED,	/* something happened since the last round began */
	UDLINK_EP_UNWATCHED,	/* the CQs are unarmed, and their poller has left */
};

struct udlink_ep {
	/* Constant after setup. */
	const struct udlink_service_ops *ops;
	void *service;			/* the service's own state */
	struct udlink_limits limits;
	u32 id;
	u32 qkey;
	struct mm_struct *mm;		/* grabbed: use mmget_not_zero() to reach it */
	struct net *net;
	struct mem_cgroup *memcg;
	bool net_raw;
	bool query_only;
	bool uses_thread;
	bool wants_events;
	unsigned int nr_rails;

	struct kref ref;
	atomic_t mappings;
	struct work_struct end_work;

	/* Any context. */
	unsigned long bits;		/* enum udlink_ep_bit */
	atomic_t attendants;		/* threads that will run a round for a kick */
	wait_queue_head_t sleepers;	/* attendants with nothing to do */
	wait_queue_head_t pollers;	/* poll() and epoll */
	struct work_struct work;
	struct udlink_pool op_pool;

	spinlock_t timer_lock;		/* protects the next three */
	struct hrtimer timer;
	u64 timer_at;			/* no later than the deadline */
	u64 deadline;			/* for the next round */

	struct mutex lock;		/* protects the rest */
	u64 now;			/* ktime_get_ns() as the round began */
	int error;			/* why it stopped; also read without the lock */
	int stall;			/* why submissions stay in the ring */
	bool opened;			/* the service's open() succeeded */
	bool closing;			/* nobody reads completions any more */
	bool backlogged;		/* completions or events wait; read without the lock */
	bool thread_attends;
	struct udlink_thread_client thread_client;
	struct udlink_ring_pair rings;

	u32 held[UDLINK_NR_OP_KINDS];
	struct list_head overflow;
	struct hlist_head *by_user_data;
	unsigned int hash_bits;
	unsigned long events[UDLINK_MAX_RAILS];	/* not yet on the ring */

	struct udlink_rail *rails[UDLINK_MAX_RAILS];
};

static inline struct udlink_ep *udlink_rail_ep(const struct udlink_rail *rail)
{
	return rail->owner;
}

/* Where to count what belongs to no rail in particular. */
static inline struct udlink_tally *udlink_ep_tally(const struct udlink_ep *ep)
{
	return &ep->rails[0]->tally;
}

/* A reference keeps the structure and ep->service, but not the module. */
static inline void udlink_ep_get(struct udlink_ep *ep)
{
	kref_get(&ep->ref);
}

/* May sleep. */
void udlink_ep_put(struct udlink_ep *ep);

/* Any context: have somebody run a round soon. */
void udlink_ep_kick(struct udlink_ep *ep);

/*
 * Process context, in place of a kick that would have to wake the work item. If
 * nobody attends or holds the lock, runs @task under it and publishes what that
 * completed. False if it did not, or if @task says that a round is needed too.
 */
bool udlink_ep_stand_in(struct udlink_ep *ep, bool (*task)(struct udlink_ep *ep));

/*
 * Around the locked part of an ioctl. Begin fails if the endpoint has stopped, and
 * otherwise takes what the submission ring holds; end runs a round.
 */
int __must_check udlink_ep_begin(struct udlink_ep *ep);
void udlink_ep_end(struct udlink_ep *ep);

/* Submits an entry that did not come from the ring. A refusal is only returned. */
int __must_check udlink_ep_submit(struct udlink_ep *ep, const struct udlink_sqe *sqe,
				  const struct udlink_opdef *def, const void *payload);

/* An ioctl is known whatever the size of its argument. */
#define UDLINK_IOCTL(cmd)	((cmd) & ~IOCSIZE_MASK)

int __must_check udlink_ioctl_in(void *to, size_t size, unsigned int cmd, const void __user *arg);
int __must_check udlink_ioctl_out(const void *from, size_t size, unsigned int cmd,
				  void __user *arg);

#endif
