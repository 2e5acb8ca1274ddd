/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An endpoint, and the interface between it and its service.
 *
 * One mutex owns an endpoint's rails, QPs, CQs, operations, account and service
 * state. Its holder runs rounds (progress.c) and is a thread in a system call, the
 * progress thread or the endpoint's work item. It may allocate, but never takes a
 * page fault. Everything else kicks. Calls need the lock unless they say otherwise.
 * See Documentation/locking.md.
 */
#ifndef UDLINK_ENDPOINT_H
#define UDLINK_ENDPOINT_H

#include <linux/hrtimer.h>
#include <linux/kref.h>
#include <linux/uaccess.h>
#include <rdma/udlink_ioctl.h>
#include <rdma/udlink_ring.h>

#include "trace.h"
#include "ud/ud.h"

struct udlink_ep;

/* Operations, each from its submission until its completion is on the ring. */

/* The bound that it counts against. */
enum udlink_op_kind {
	UDLINK_KIND_CONTROL,	/* completes at once; a submission ring's worth */
	UDLINK_KIND_SEND,	/* max_sends */
	UDLINK_KIND_RECV,	/* max_recvs */
	UDLINK_KIND_UNBOUND,	/* none; the service bounds these itself */
	UDLINK_KIND_NEWS,	/* none; from udlink_ep_tell(), and without the service's part */
	UDLINK_NR_OP_KINDS
};

struct udlink_op {
	struct list_head node;		/* the service's, until it completes */
	struct hlist_node by_user_data;
	struct udlink_ep *ep;
	/* cqe.slot_len bytes, which must last until the service's release(). */
	const void *data;
	u8 kind;			/* enum udlink_op_kind */
	bool silent;
	bool needs_release;		/* set it to have release() called */
	struct udlink_cqe cqe;		/* zero, but for an entry's type and user_data */
};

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
	/* These share their bytes with others. */
	UDLINK_F_ATOMIC		= UDLINK_F_RETRIES,
	UDLINK_F_OFFSET		= UDLINK_F_HANDLE | UDLINK_F_REGION,
};

/*
 * @sqe is our copy, and well formed, but lacks its data. For a send, @slot is where
 * the payload is, be that the entry or its slot. It is shared memory: read it once, now.
 */
struct udlink_opdef {
	enum udlink_op_kind kind;
	u32 flags;		/* allowed, beside UDLINK_SQE_SILENT */
	u32 fields;
	/*
	 * Optional, and tried first, with no operation and no bound. True if it has
	 * done all, the completion included. False if it has done nothing.
	 */
	bool (*try_submit)(struct udlink_ep *ep, const struct udlink_sqe *sqe, const void *slot);
	/*
	 * Returns 0 once it owns @op, which it may already have completed, or the
	 * error to refuse it with. -ENOMEM is no refusal: the entry is tried again.
	 */
	int (*submit)(struct udlink_op *op, const struct udlink_sqe *sqe, const void *slot);
};

/* Services. */

struct udlink_limits {
	u32 sq_entries;
	u32 cq_entries;
	u32 max_sends;
	u32 max_recvs;
	u32 rx_depth;
};

/* What an endpoint that was closed still stays for. */
enum udlink_linger {
	UDLINK_LINGER_NO,
	UDLINK_LINGER_SENDS,		/* about to leave; close waits for them, up to 2 s */
	UDLINK_LINGER_GOODBYE,		/* nothing is lost if the module is unloaded */
	UDLINK_LINGER_MESSAGES,		/* accepted and undelivered; this holds the module */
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
	size_t op_size;			/* a struct udlink_op, then its own part, not cleared */
	const struct udlink_opdef *opdefs;	/* by opcode */
	unsigned int nr_opdefs;
	/* Takes what the submission ring holds, through udlink_ep_take(). Returns how much. */
	unsigned int (*take)(struct udlink_ep *ep);

	/* In the user's system call, with the rails attached. A failure leaves the QPs to us. */
	int (*open)(struct udlink_ep *ep, const struct udlink_setup *setup);
	/*
	 * After a round's submissions and arrivals, and before its last flush, if there
	 * was a kick, the service has asked or its deadline has come. Returns the next
	 * deadline, on the clock of ep->now, or UDLINK_NEVER.
	 */
	u64 (*progress)(struct udlink_ep *ep);
	/* Before the lock is dropped, if the service has asked. */
	void (*end_round)(struct udlink_ep *ep);
	/* Has @op complete with -ECANCELED, now or soon, or returns -EALREADY. */
	int (*cancel)(struct udlink_op *op);
	/* @op, which has needs_release set, is about to be freed. */
	void (*release)(struct udlink_op *op);
	/* A bit for each enum udlink_event. */
	void (*rail_events)(struct udlink_rail *rail, unsigned long events);
	/*
	 * @rail is about to be detached, for -ENODEV or -ESHUTDOWN; its packets then
	 * fail through the QP's sent().
	 */
	void (*rail_detach)(struct udlink_rail *rail, int error);
	/*
	 * The owner has closed, exited or been killed, and its last entry has been
	 * taken. Let go of its memory for good. Not called if stop() came first.
	 */
	void (*close)(struct udlink_ep *ep);
	/* Asked after each round from then on. Packets that are under way are waited for anyway. */
	enum udlink_linger (*linger)(struct udlink_ep *ep);
	/* The last rail is detached. Complete every operation that is left. */
	void (*stop)(struct udlink_ep *ep, int error);
	/* With the last reference, unlocked, if open() set ep->service. Empty the account. */
	void (*free)(struct udlink_ep *ep);
	/* Unlocked, in the owner's address space; see udlink_ep_begin(). */
	long (*ioctl)(struct udlink_ep *ep, unsigned int cmd, void __user *arg);
};

/* The endpoint. */

/*
 * The kernel's side of the shared rings. The process may rewrite any of that memory
 * at any moment, so the indices that we act on are private copies. The memory is
 * the file's: once the endpoint is closing, only calls on the file touch it.
 */
struct udlink_ring_pair {
	struct udlink_rings *shared;	/* the start of the mapping */
	struct udlink_sqe *sqes;
	struct udlink_cqe *cqes;
	void **slot_pages;		/* by page of the mapping; NULL until first used */
	u32 sq_slots;			/* offsets in the mapping */
	u32 cq_slots;
	u32 map_size;
	u32 slot_size;
	u32 sq_mask;
	u32 cq_mask;

	u32 sq_head;
	u32 sq_tail;			/* the end of the batch that is being taken */
	u32 cq_tail;
	u32 cq_end;			/* where the room ends, as last seen */
	u32 cq_published;		/* the tail that the process can see */
	u32 cq_event_end;		/* the tail just after the latest event */
	u32 flags;			/* as published */
};

/* Any context may set these. */
enum udlink_ep_bit {
	UDLINK_EP_KICKED,	/* something happened since the last round began */
	UDLINK_EP_NUDGED,	/* the same, but it can wait for the next round */
	UDLINK_EP_DEFERRED,	/* the CQs are left unarmed for an owner that polls */
	UDLINK_EP_DROPPED,	/* the operator wants it to linger no more */
};

/* What a round has to do beyond the submission ring and the CQs. */
enum udlink_ep_pending {
	UDLINK_PENDING_PROGRESS		= BIT(0),
	UDLINK_PENDING_END_ROUND	= BIT(1),
	UDLINK_PENDING_BACKLOG		= BIT(2),	/* completions or events wait for room */
	UDLINK_PENDING_TIGHT		= BIT(3),	/* the service has senders ask first */
	UDLINK_PENDING_STALL		= BIT(4),	/* entries stay in the ring */
	UDLINK_PENDING_FLAGS		= BIT(5),	/* the ring's flags are set, or may change */
	UDLINK_PENDING_ENDING		= BIT(6),	/* closing, or stopped */
};

struct udlink_ep {
	/* Constant after setup. */
	const struct udlink_service_ops *ops;
	void *service;			/* the service's own state */
	struct udlink_rail *rails[UDLINK_MAX_RAILS + 1];	/* then NULL */
	unsigned int nr_rails;
	struct udlink_limits limits;
	u32 bounds[UDLINK_NR_OP_KINDS];
	u32 id;
	u32 qkey;
	struct mm_struct *mm;		/* grabbed: use mmget_not_zero() to reach it */
	struct net *net;
	bool net_raw;
	bool query_only;
	bool uses_thread;
	bool wants_events;
	bool inherited;			/* it belongs to its file, not to mm */

	/* Any context. */
	unsigned long bits;		/* enum udlink_ep_bit */
	atomic_t runners;		/* threads that will run a round for a kick */
	atomic_t mappings;
	struct kref ref;
	wait_queue_head_t sleepers;	/* runners with nothing to do */
	wait_queue_head_t watchers;	/* poll() and epoll */

	struct mutex lock;		/* protects all down to the timer */
	u64 now;			/* ktime_get_ns() as the round began */
	u64 progress_at;		/* the service's deadline */
	u8 empty_polls;
	u64 polled_until;		/* the owner is expected back before this */
	struct udlink_qp *only_qp;	/* if it has one rail, while DEFERRED and nothing is pending */
	u32 pending;			/* enum udlink_ep_pending */
	u32 nr_sleepers;
	u32 wakeups;			/* sleepers watch it without the lock */
	int error;			/* why it stopped; also read without the lock */
	int stall;			/* why submissions stay in the ring */
	bool opened;			/* the service's open() succeeded */
	bool closing;			/* nobody reads completions any more */
	bool backlogged;		/* as published; also read without the lock */
	bool thread_runs;		/* likewise: the progress thread is a runner */
	struct udlink_ring_pair rings;
	struct udlink_sqe sqe;		/* our copy of the entry that is being taken */
	struct udlink_account account;

	u32 held[UDLINK_NR_OP_KINDS];
	struct udlink_freelist free_ops;
	struct list_head overflow;
	struct hlist_head unindexed;	/* operations that came after the last cancellation */
	struct hlist_head *by_user_data;
	unsigned int hash_bits;
	unsigned long events[UDLINK_MAX_RAILS];	/* not yet on the ring */

	enum udlink_linger linger;
	bool holds_module;
	u64 sends_until;		/* when those that have not left are dropped */
	struct list_head linger_node;	/* under udlink_lingering_lock */
	struct udlink_thread_client thread_client;

	spinlock_t timer_lock;		/* protects the timer and timer_at */
	struct hrtimer timer;
	u64 timer_at;			/* no later than the deadline */
	atomic64_t deadline;		/* only the lock's holder writes it */

	struct work_struct work;
	struct work_struct close_work;
	struct work_struct end_work;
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

/* A reference keeps the structure and ep->service. Any context. */
static inline void udlink_ep_get(struct udlink_ep *ep)
{
	kref_get(&ep->ref);
}

/* Needs no lock, and may sleep. */
void udlink_ep_put(struct udlink_ep *ep);

/* What a service asks of rounds. */

/* Any context: have somebody run a round soon, with the service's progress(). */
void udlink_ep_kick(struct udlink_ep *ep);

/* Any context: the same, whenever the next round comes. */
static inline void udlink_ep_nudge(struct udlink_ep *ep)
{
	/* A full barrier, as in a kick. */
	(void)test_and_set_bit(UDLINK_EP_NUDGED, &ep->bits);
}

/* Any context: a nudge if the owner polls, since it is about to look, and else a kick. */
static inline void udlink_ep_knock(struct udlink_ep *ep)
{
	/* Its barrier pairs with the one in udlink_ep_arm(). */
	udlink_ep_nudge(ep);
	if (!test_bit(UDLINK_EP_DEFERRED, &ep->bits))
		udlink_ep_kick(ep);
}

/* In this round, or in one soon after if it is too late for that. */
static inline void udlink_ep_want_progress(struct udlink_ep *ep)
{
	ep->pending |= UDLINK_PENDING_PROGRESS;
}

/* If the owner polls and then stays away, a deadline may be met 1 ms late. */
static inline void udlink_ep_progress_by(struct udlink_ep *ep, u64 deadline)
{
	if (deadline < ep->progress_at)
		ep->progress_at = deadline;
}

static inline void udlink_ep_want_end_round(struct udlink_ep *ep)
{
	ep->pending |= UDLINK_PENDING_END_ROUND;
}

/* Shows UDLINK_RING_TIGHT even if the account has room. */
static inline void udlink_ep_set_tight(struct udlink_ep *ep, bool tight)
{
	if (tight)
		ep->pending |= UDLINK_PENDING_TIGHT;
	else
		ep->pending &= ~UDLINK_PENDING_TIGHT;
}

/*
 * While an entry is submitted: whether others follow in its batch. They may yet stay
 * in the ring, so whoever holds something back for them asks for progress() too.
 */
static inline bool udlink_ep_more(const struct udlink_ep *ep)
{
	return ep->rings.sq_head != ep->rings.sq_tail;
}

/*
 * With one endpoint's lock held, another's is only ever tried, and no third. The visitor
 * may complete operations, and runs no round. Begin fails if @ep is busy or has ended.
 */
bool __must_check udlink_ep_begin_visit(struct udlink_ep *ep, u64 now);
void udlink_ep_end_visit(struct udlink_ep *ep);
/* Drops the lock for a while. */
void udlink_ep_give_way(struct udlink_ep *ep);

/* Completions. */

/* All but its address. Of a memset() the compiler makes a string instruction, slow to start. */
static __always_inline void udlink_cqe_clear(struct udlink_cqe *cqe)
{
	cqe->type = 0;
	cqe->rail = 0;
	cqe->flags = 0;
	cqe->user_data = 0;
	cqe->status = 0;
	cqe->slot_len = 0;
	cqe->len = 0;
	cqe->buf = 0;
	cqe->tag = 0;
	cqe->imm = 0;
	cqe->source = 0;
	cqe->handle = 0;
	cqe->wc_status = 0;
	cqe->vendor_err = 0;
	cqe->received = 0;
}

bool udlink_ep_find_room(struct udlink_ep *ep);

static inline bool udlink_ep_has_known_room(const struct udlink_ep *ep)
{
	return ep->rings.cq_tail != ep->rings.cq_end;
}

static inline struct udlink_cqe *udlink_ep_next_entry(struct udlink_ep *ep)
{
	return &ep->rings.cqes[ep->rings.cq_tail & ep->rings.cq_mask];
}

/*
 * The ring's next entry, or NULL if a completion would have to wait or nobody reads
 * it. It is shared memory, and not cleared: assign all of it, and read
 * none back. Commit it before anything else completes, or just leave it.
 */
static inline struct udlink_cqe *udlink_ep_reserve(struct udlink_ep *ep)
{
	if (unlikely(!udlink_ep_has_known_room(ep)) && !udlink_ep_find_room(ep))
		return NULL;
	return udlink_ep_next_entry(ep);
}

/* Needs no lock. */
void *udlink_ring_populate(struct udlink_ring_pair *rings, u32 page, gfp_t extra);

static inline void *udlink_ep_reserved_slot(struct udlink_ep *ep)
{
	struct udlink_ring_pair *rings = &ep->rings;
	u32 offset = rings->cq_slots + (rings->cq_tail & rings->cq_mask) * rings->slot_size;
	void *page = READ_ONCE(rings->slot_pages[offset >> PAGE_SHIFT]);

	/* One page, which the account has paid for. */
	if (unlikely(!page))
		page = udlink_ring_populate(rings, offset >> PAGE_SHIFT, __GFP_NOFAIL);
	return page + offset_in_page(offset);
}

static inline void udlink_ep_commit(struct udlink_ep *ep)
{
	trace_udlink_complete(ep->id, udlink_ep_next_entry(ep));
	ep->rings.cq_tail++;
}

/* Puts @cqe, and slot_len bytes of @data, on the ring. False if it would have to wait. */
bool __must_check udlink_ep_post(struct udlink_ep *ep, const struct udlink_cqe *cqe,
				 const void *data);
/* The same without data, and it waits if it must, past any bound. The caller bounds how many. */
void udlink_ep_tell(struct udlink_ep *ep, const struct udlink_cqe *cqe);

/* An unbound operation, for an arrival. NULL past the account's bound. */
struct udlink_op *udlink_op_alloc(struct udlink_ep *ep);
/* The same without the lock. The lock's holder must adopt it before anything else. */
struct udlink_op *udlink_op_alloc_unlocked(struct udlink_ep *ep);
void udlink_op_adopt(struct udlink_op *op);
/* Without a completion. */
void udlink_op_free(struct udlink_op *op);
void udlink_op_release(struct udlink_ep *ep, struct udlink_op *op);

/* udlink_op_free(), for the straight path. */
static __always_inline void udlink_op_put(struct udlink_ep *ep, struct udlink_op *op)
{
	if (!hlist_unhashed(&op->by_user_data))
		__hlist_del(&op->by_user_data);
	ep->held[op->kind]--;
	if (op->needs_release)
		udlink_op_release(ep, op);
	else
		udlink_freelist_put(&ep->free_ops, op);
}

/* Counts @op against another bound, or returns -EAGAIN. UDLINK_KIND_UNBOUND cannot fail. */
int udlink_op_admit(struct udlink_op *op, enum udlink_op_kind kind);

/* Has the completion carry the adapter's verdict on a send. */
static inline void udlink_op_note_send(struct udlink_op *op, const struct udlink_send_result *result)
{
	if (likely(result->wc_status == IB_WC_SUCCESS))
		return;
	op->cqe.flags |= UDLINK_CQE_WC_ERROR;
	op->cqe.wc_status = result->wc_status;
	op->cqe.vendor_err = result->vendor_err;
}

/* @op is gone afterwards, unless the ring is full. It must be on no list. */
void udlink_op_complete(struct udlink_op *op, int status);
/*
 * The same as udlink_op_complete(), with @data that lasts only for the call. If
 * the ring is full it returns false and has done nothing: keep the data and use that.
 */
bool __must_check udlink_op_try_complete(struct udlink_op *op, int status, const void *data);

/* A service's ioctls. */

/* An ioctl is known whatever the size of its argument. */
#define UDLINK_IOCTL(cmd)	((cmd) & ~IOCSIZE_MASK)

/* When an argument grows, its first size must take the place of @size in this test. */
static inline int __must_check udlink_ioctl_in(void *to, size_t size, unsigned int cmd,
					       const void __user *arg)
{
	if (_IOC_SIZE(cmd) < size)
		return -EINVAL;
	return copy_struct_from_user(to, size, arg, _IOC_SIZE(cmd));
}

static inline int __must_check udlink_ioctl_out(const void *from, size_t size, unsigned int cmd,
						void __user *arg)
{
	if (_IOC_SIZE(cmd) < size)
		return -EINVAL;
	if (copy_to_user(arg, from, size) || clear_user(arg + size, _IOC_SIZE(cmd) - size))
		return -EFAULT;
	return 0;
}

/*
 * Around the locked part of an ioctl. Begin fails if the endpoint has stopped, and
 * otherwise takes what the submission ring holds; end runs a round.
 */
int __must_check udlink_ep_begin(struct udlink_ep *ep);
void udlink_ep_end(struct udlink_ep *ep);

/* Submits an entry that did not come from the ring. A refusal is only returned. */
int __must_check udlink_ep_submit(struct udlink_ep *ep, const struct udlink_sqe *sqe,
				  const struct udlink_opdef *def, const void *payload);

/* The deadline of a wait that begins now. A negative timeout means none. */
static inline u64 udlink_ep_deadline(const struct udlink_ep *ep, s64 timeout_ns)
{
	return timeout_ns < 0 ? KTIME_MAX : ktime_add_safe(ep->now, timeout_ns);
}

/*
 * Between begin and end: runs rounds, and drops the lock to sleep, until @done holds
 * and no entry is stalled for memory. Returns 0, -ETIME, why the endpoint ended, or
 * -ERESTARTNOHAND. The call then starts again if the process was only stopped, so
 * leave @deadline in its argument.
 */
int __must_check udlink_ep_wait_for(struct udlink_ep *ep, bool (*done)(struct udlink_ep *ep, void *arg),
				    void *arg, u64 deadline);

/* For the device nodes. These take the lock themselves. */

/* @setup has been checked. The rings are still to be made. */
struct udlink_ep *udlink_ep_create(const struct udlink_service_ops *ops,
				   struct udlink_port *const *ports,
				   const struct udlink_setup *setup, bool query_only);
/* Fills in more of @setup. After a failure too, the endpoint has to be closed. */
int __must_check udlink_ep_open(struct udlink_ep *ep, struct udlink_setup *setup);
/* Any context: begins the end. */
void udlink_ep_close(struct udlink_ep *ep);
/* Afterwards it needs the rings no more. It may still linger. */
void udlink_ep_close_sync(struct udlink_ep *ep);
/* Waits until every endpoint is freed. All are closed, and have no rails. */
void udlink_eps_exit(void);

/* On -ERESTARTNOHAND, @args has been changed to hold the wait's deadline. */
long udlink_ep_enter(struct udlink_ep *ep, struct udlink_enter *args);
/* An enter that waits for nothing. */
long udlink_ep_poll(struct udlink_ep *ep, bool polling);
/* The same for an owner that polls, and it counts its own errors. */
long udlink_ep_poll_again(struct udlink_ep *ep);
/* Any context: somebody polls the descriptor, and needs interrupts. */
void udlink_ep_watch(struct udlink_ep *ep);
/* Any context: published completions that the process has not seen, or -EPROTO. */
int udlink_ep_unread(const struct udlink_ep *ep);
/* Between begin and end. */
void udlink_ep_raise(struct udlink_ep *ep, unsigned int rail, unsigned long events);

/* Among this module's files, from the lowest up. */

/*
 * kick.c. A runner is a thread that has promised to look at UDLINK_EP_KICKED before
 * it leaves. A kick wakes the runners, or queues the work item if there are none,
 * so a waiting thread is woken by the interrupt itself.
 */
static inline bool udlink_ep_kicked(const struct udlink_ep *ep)
{
	return test_bit(UDLINK_EP_KICKED, &ep->bits);
}

static inline void udlink_ep_join(struct udlink_ep *ep)
{
	atomic_inc(&ep->runners);
}

static inline void udlink_ep_leave(struct udlink_ep *ep)
{
	if (atomic_dec_and_test(&ep->runners) && unlikely(udlink_ep_kicked(ep)))
		queue_work(udlink_poll_wq, &ep->work);
}

/* What they wait for may have come in somebody else's round. */
static inline void udlink_ep_wake_sleepers(struct udlink_ep *ep)
{
	if (likely(!ep->nr_sleepers))
		return;
	WRITE_ONCE(ep->wakeups, ep->wakeups + 1);
	wake_up_all(&ep->sleepers);
}

extern const struct udlink_rail_ops udlink_ep_rail_ops;
void udlink_ep_timer_init(struct udlink_ep *ep);
void udlink_ep_advance_timer(struct udlink_ep *ep, u64 deadline);

/* op.c */
struct udlink_op *udlink_op_refill(struct udlink_ep *ep);

/* Without @clear_peer, the completion keeps the address of the last one, or none at first. */
static __always_inline struct udlink_op *udlink_op_get(struct udlink_ep *ep, u8 kind, bool clear_peer)
{
	struct udlink_op *op = likely(ep->free_ops.first) ? udlink_freelist_get(&ep->free_ops) :
							    udlink_op_refill(ep);

	if (unlikely(!op))
		return NULL;
	op->by_user_data.pprev = NULL;
	op->ep = ep;
	op->data = NULL;
	op->kind = kind;
	op->silent = false;
	op->needs_release = false;
	udlink_cqe_clear(&op->cqe);
	if (clear_peer)
		op->cqe.peer = (struct udlink_addr) {};
	ep->held[kind]++;
	return op;
}

void udlink_ops_init(struct udlink_ep *ep);
void udlink_ops_destroy(struct udlink_ep *ep);
int udlink_ops_cancel(struct udlink_ep *ep, u64 user_data);
/* Moves waiting events and completions to the ring. Returns how many. */
unsigned int udlink_ep_flush_backlog(struct udlink_ep *ep);

/* linger.c */
void udlink_ep_detach_rail(struct udlink_rail *rail, int error);
void udlink_ep_detach_all(struct udlink_ep *ep);
/* Takes a reference, which end_work drops once the endpoint has stopped. */
void udlink_ep_begin_linger(struct udlink_ep *ep);
/* Ends each round of an endpoint that is closing. */
void udlink_ep_linger(struct udlink_ep *ep);

/* progress.c */
/* Shows indices, flags and any error to the process. True if there are new completions. */
bool udlink_ep_publish(struct udlink_ep *ep);
/* Gives every source one turn. Returns how much there was to do. */
unsigned int udlink_ep_round(struct udlink_ep *ep) __must_hold(&ep->lock);
/* Arms the CQs and the timer, and takes what came meanwhile. Anything later comes with a kick. */
unsigned int udlink_ep_arm(struct udlink_ep *ep) __must_hold(&ep->lock);
/* After a last round: arms, unless the owner is about to poll again. */
void udlink_ep_rest(struct udlink_ep *ep, bool polling) __must_hold(&ep->lock);
/* A round for somebody else than the polling owner, and the same. */
void udlink_ep_run(struct udlink_ep *ep) __must_hold(&ep->lock);
void udlink_ep_work(struct work_struct *work);

/* thread_client.c */
int __must_check udlink_ep_join_thread(struct udlink_ep *ep);
void udlink_ep_leave_thread(struct udlink_ep *ep);

#endif
