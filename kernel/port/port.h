/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An RDMA port: its state, GIDs and destinations, and an endpoint's rail on it. */
#ifndef UDLINK_PORT_H
#define UDLINK_PORT_H

#include <linux/completion.h>
#include <linux/cpumask.h>
#include <linux/hashtable.h>
#include <linux/if_ether.h>
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>
#include <rdma/udlink_types.h>

#include "base/base.h"

struct neighbour;

/* Tunables. */

enum udlink_tunable {
	UDLINK_POOL_LOW,
	UDLINK_POOL_HIGH,
	UDLINK_DEST_CACHE_SIZE,
	UDLINK_DEST_MAX_AGE_MS,
	UDLINK_POLL_MAX_US,
	UDLINK_THREAD_IDLE_US,
	UDLINK_THREAD_UNPRIVILEGED,
	UDLINK_NR_TUNABLES
};

struct udlink_tunables {
	int value[UDLINK_NR_TUNABLES];
};

/* The module parameters: what each port starts with. */
extern struct udlink_tunables udlink_default_tunables;

const char *udlink_tunable_name(enum udlink_tunable tunable);
/* Returns the first one that is out of range, or UDLINK_NR_TUNABLES. */
enum udlink_tunable udlink_tunables_check(const struct udlink_tunables *tunables);

int __must_check udlink_parse_cpus(const char *list, struct cpumask *cpus);
int __must_check udlink_default_thread_cpus(struct cpumask *cpus);
bool udlink_device_wanted(const char *name);

int __must_check udlink_parameters_check(void);

/* A port's progress thread. It exists while it has clients, and serves them in turn. */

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

/*
 * The destination cache: from a PD and a full address to an immutable,
 * reference-counted address handle.
 *
 * A hit runs under RCU alone. A miss parks the send on a pooled entry while the
 * backend makes the handle. Leaving the cache never frees a handle that a send
 * still holds.
 */

#define UDLINK_DEST_HASH_BITS	12
/* Destinations that one user may have the backend working on. */
#define UDLINK_DEST_MAX_MISSES	128

/* Hashed and compared as bytes, so it has no holes and is zeroed first. */
struct udlink_dest_key {
	struct ib_pd *pd;
	union ib_gid dgid;
	u32 flow_label;
	u32 netns;		/* whose routes pick the source GID, or 0 */
	u16 dlid;
	u8 sl;
	u8 path_bits;
	u8 rate;
	u8 traffic_class;
	u8 hop_limit;
	u8 gid_index;
	u8 has_grh;
	u8 unused[7];
};

struct udlink_dest {
	struct udlink_dest_key key;
	struct hlist_node by_key;
	struct ib_ah *ah;		/* constant once the backend is done */
	refcount_t refs;		/* the cache, the backend at work, each send */
	unsigned int generation;
	unsigned long born;
	bool ready;			/* ah is set, and no waiter is left */
	bool used;			/* since eviction last passed it */
	bool stale;			/* its neighbour moved, or it left the cache */

	/* The backend sets these before it calls udlink_dest_resolved(). */
	u8 dmac[ETH_ALEN];
	int ifindex;			/* 0 if no neighbour gave the MAC */
	union ib_gid next_hop;		/* that neighbour; at first the destination */

	struct udlink_dest_cache *cache;
	struct net *net;		/* held while the backend works */

	/* Under the cache's lock. */
	struct list_head node;		/* in the pool, by age of use, or dead */
	struct hlist_node by_hop;
	struct list_head waiters;
	struct list_head miss_node;
	struct udlink_dest_user *missed_by;
	struct rcu_head rcu;
};

struct udlink_dest_ops {
	struct udlink_dest *(*alloc)(struct udlink_dest_cache *cache);
	void (*free)(struct udlink_dest *dest);
	/* Atomic. Starts work that ends in udlink_dest_resolved(). */
	void (*resolve)(struct udlink_dest *dest);
	void (*destroy_ah)(struct udlink_dest *dest);
};

struct udlink_dest_cache {
	const struct udlink_dest_ops *ops;
	struct udlink_counters __percpu *counters;
	unsigned int max_handles;	/* cached or not; our share of the device's */
	unsigned int size;
	unsigned long max_age;
	atomic_t generation;
	u32 seed;
	bool closing;

	struct udlink_pool pool;
	struct work_struct reap;
	struct delayed_work sweep;

	spinlock_t lock;		/* protects the rest; taken with interrupts off */
	struct list_head lru;
	struct list_head dead;
	struct list_head starved;	/* users that wait for a free entry */
	unsigned int cached;
	unsigned int handles;
	unsigned int dying;
	DECLARE_HASHTABLE(by_key, UDLINK_DEST_HASH_BITS);
	DECLARE_HASHTABLE(by_hop, UDLINK_DEST_HASH_BITS);
};

/* One sender. It serializes its own calls, which may come from any context. */
struct udlink_dest_user {
	struct udlink_dest_cache *cache;
	struct udlink_tally *tally;
	struct net *net;
	/* Atomic: udlink_dest_next() has something to do. */
	void (*wake)(struct udlink_dest_user *user);
	unsigned int parked;

	/* Under the cache's lock. */
	struct list_head ready;
	struct list_head deferred;	/* not even begun, for want of an entry */
	struct list_head misses;
	struct list_head starved_node;
	unsigned int nr_misses;
	bool woken;
};

/* One send's claim on a destination. */
struct udlink_dest_wait {
	struct udlink_dest_key key;
	struct udlink_dest *dest;	/* a reference, or NULL with error set */
	int error;
	struct udlink_dest_user *user;
	struct list_head node;
	/* For whoever calls udlink_dest_next(). */
	void (*resume)(struct udlink_dest_wait *wait);
};

static inline bool udlink_dest_invalidated(const struct udlink_dest *dest)
{
	return READ_ONCE(dest->stale) || dest->generation != atomic_read(&dest->cache->generation);
}

/* Set ops, counters, max_handles, size and max_age first. */
int __must_check udlink_dest_cache_init(struct udlink_dest_cache *cache, unsigned int pool_low,
					unsigned int pool_high);
/* Every user must be gone. Waits for the backend. */
void udlink_dest_cache_destroy(struct udlink_dest_cache *cache);
void udlink_dest_cache_set_limits(struct udlink_dest_cache *cache, unsigned int size,
				  unsigned long max_age);
unsigned int udlink_dest_cache_in_use(struct udlink_dest_cache *cache);

/* Any context. No later lookup finds what is cached now. */
void udlink_dest_cache_invalidate(struct udlink_dest_cache *cache);
/* Any context. The neighbour at @gid now has @mac, or is unknown if that is NULL. */
void udlink_dest_cache_neighbour(struct udlink_dest_cache *cache, const union ib_gid *gid,
				 int ifindex, const u8 *mac);

/* Set cache, tally, net and wake first. */
void udlink_dest_user_init(struct udlink_dest_user *user);
/* Nothing may be parked. */
void udlink_dest_user_destroy(struct udlink_dest_user *user);

/*
 * Looks up wait->key. True: wait->dest is ready. False: the wait is parked and
 * comes back from udlink_dest_next(), in order with others to that destination.
 */
bool __must_check udlink_dest_get(struct udlink_dest_user *user, struct udlink_dest_wait *wait);
struct udlink_dest_wait *udlink_dest_next(struct udlink_dest_user *user);
/* Takes back a parked wait. */
void udlink_dest_cancel(struct udlink_dest_wait *wait);
/* Any context. */
void udlink_dest_put(struct udlink_dest *dest);

/* The backend's answer, a handle or an ERR_PTR(). May sleep. */
void udlink_dest_resolved(struct udlink_dest *dest, struct ib_ah *ah);

/* The port itself, which its endpoints share. */

#define UDLINK_MAX_PORTS	1024

/* What no capability tells and no trial shows, so that only the driver's name does. */
struct udlink_quirks {
	bool sends_inline;
	bool keeps_mtu;			/* a UD QP's stays what the port's was at its start */
	bool cannot_reset;		/* a QP that has been used */
	bool needs_fence;		/* between a region's registration and its invalidation */
};

/*
 * A reference keeps the structure, its counters and its tunables. The device is
 * safe to use only through an attached rail, or under state_lock while !gone.
 */
struct udlink_port {
	struct kref ref;
	struct ib_device *ibdev;
	struct ib_pd *pd;		/* of every endpoint's UD QP */
	struct udlink_counters __percpu *counters;
	u32 num;
	u32 index;			/* the N of udlinkN */
	bool roce;
	bool needs_grh;			/* on InfiniBand */
	struct udlink_quirks quirks;
	bool has_ud;
	bool has_rc;			/* an endpoint may find out otherwise, and clear it */

	/* Written under state_lock. The fast path reads them without it. */
	struct mutex state_lock;
	struct udlink_tunables tunables;
	u32 mtu;
	__be64 subnet_prefix;
	u16 lid;
	u16 sm_lid;
	u8 lmc;
	bool active;
	bool announced_up;		/* what the rails were last told */
	bool gone;			/* written under rails_lock too */

	spinlock_t rails_lock;		/* protects the two lists */
	struct list_head rails;		/* those attached */
	struct list_head counted;	/* all, for their tallies */
	wait_queue_head_t rails_gone;

	struct list_head node;		/* in the notifiers' list */
	struct ib_event_handler event_handler;
	struct work_struct event_work;
	unsigned long events;		/* a bit for each enum udlink_event to pass on */

	struct dentry *debugfs;
	struct udlink_thread thread;
	struct udlink_dest_cache dests;
};

static inline int udlink_tunable(const struct udlink_port *port, enum udlink_tunable tunable)
{
	return READ_ONCE(port->tunables.value[tunable]);
}

int __must_check udlink_ports_init(void);
void udlink_ports_exit(void);

struct udlink_port *udlink_port_add(struct ib_device *ibdev, u32 num);
/* Waits for each rail's owner to let go, never for a process. Drops a reference. */
void udlink_port_remove(struct udlink_port *port);

static inline struct udlink_port *udlink_port_get(struct udlink_port *port)
{
	kref_get(&port->ref);
	return port;
}

void udlink_port_put(struct udlink_port *port);

/* Asks the driver, which may take the RTNL, and brings the cached state up to date. */
int __must_check udlink_port_update(struct udlink_port *port);
/* The same, and describes it. A negative @gid_index reports the most routable GID. */
int __must_check udlink_port_query(struct udlink_port *port, int gid_index,
				   struct udlink_port_info *info);
/* -ENODEV, -EACCES outside the device's namespace, or 0. */
int __must_check udlink_port_check_access(struct udlink_port *port, const struct net *net);
int __must_check udlink_port_set_tunable(struct udlink_port *port, enum udlink_tunable tunable,
					 int value);
u64 udlink_port_counter(struct udlink_port *port, enum udlink_counter_id id);

/* abilities.c */

/* What RC must offer: a region of a megabyte at any alignment, and so many READs at once. */
#define UDLINK_RC_PAGES		(SZ_1M / PAGE_SIZE + 1)
#define UDLINK_RC_READS		4

bool udlink_port_supported(struct ib_device *ibdev, u32 num);
void udlink_port_find_abilities(struct udlink_port *port);
u32 udlink_port_flags(const struct udlink_port *port);

/* events.c */
int __must_check udlink_events_init(void);
void udlink_events_exit(void);
void udlink_events_start(struct udlink_port *port);
void udlink_events_stop(struct udlink_port *port);
int udlink_port_refresh(struct udlink_port *port, struct ib_port_attr *attr)
	__must_hold(&port->state_lock);

/* Choosing among a port's own GIDs. A failure is -EADDRNOTAVAIL. */

#define UDLINK_NO_VLAN	0xffff

static inline bool udlink_gid_is_ipv4(const void *gid)
{
	static const u8 mapped[12] = { [10] = 0xff, [11] = 0xff };

	return !memcmp(gid, mapped, sizeof(mapped));
}

/* An MGID, or an IPv4 or IPv6 group. */
static inline bool udlink_gid_is_multicast(const void *gid)
{
	const u8 *bytes = gid;

	return bytes[0] == 0xff || (udlink_gid_is_ipv4(gid) && (bytes[12] & 0xf0) == 0xe0);
}

/* Returns its index. Any context. */
int udlink_gid_find(struct udlink_port *port, const union ib_gid *gid, enum ib_gid_type type,
		    u16 vlan);

/* These return a reference for rdma_put_gid_attr(). */
const struct ib_gid_attr *udlink_gid_at(struct udlink_port *port, unsigned int index);
/* The one to give to peers. */
const struct ib_gid_attr *udlink_gid_most_routable(struct udlink_port *port,
						   const struct net *net);
/* The one to reach @dgid from. @routed is the source that the IP stack would use. */
const struct ib_gid_attr *udlink_gid_towards(struct udlink_port *port, const struct net *net,
					     const union ib_gid *dgid, const union ib_gid *routed);

/* The neighbour whose MAC an address handle holds. Its IP address is kept as a GID. */

/* Any context. False if it is no IP neighbour. */
bool udlink_neighbour_gid(const struct neighbour *neigh, union ib_gid *gid);

/* Sets @hop to the router, if the route from @sgid to @dgid has one. */
void udlink_neighbour_next_hop(const struct ib_gid_attr *sgid, const union ib_gid *dgid,
			       union ib_gid *hop);

/* The backend of a port's destination cache. */
extern const struct udlink_dest_ops udlink_ah_ops;

/* For debugging and tests. None of it is ABI. */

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

/*
 * A rail is one endpoint's attachment to one port. Its owner serializes every
 * call on it and on its QP, and makes them in process context. Whatever
 * happens elsewhere only kicks the owner, who then looks at its sources.
 */

/* Completions taken from one source before the others get their turn. */
#define UDLINK_POLL_BUDGET	64

#define UDLINK_PKEY_FULL_MEMBER	0x8000

struct udlink_qp;
struct udlink_rail;

struct udlink_rail_ops {
	/* Any context: a CQ, a QP or a destination has news. */
	void (*kick)(struct udlink_rail *rail);
	/* Atomic: a bit was set in events. DEVICE_GONE must lead to a prompt detach. */
	void (*notify)(struct udlink_rail *rail);
};

struct udlink_rail {
	/* The owner sets these before it attaches, and holds the references. */
	const struct udlink_rail_ops *ops;
	struct udlink_port *port;
	struct net *net;
	struct udlink_account *account;
	void *owner;
	u32 owner_id;			/* for tracing */
	int numa_node;			/* the owner's */
	u16 pkey;			/* 0 until attached, for the default */
	s16 gid_index;			/* negative: as the route says */
	u8 index;
	bool among_equals;		/* its peers are hosts like ours, not a manager */
	struct udlink_tally tally;

	bool attached;
	int pkey_index;			/* -ENOKEY while the port lacks pkey */
	unsigned long events;		/* a bit for each enum udlink_event */
	struct udlink_qp *qp;		/* optional, and the owner's to poll and destroy */
	u32 qp_mtu;			/* the most that it can send */
	struct list_head leases;
	struct udlink_freelist free_leases;
	struct udlink_dest_user dests;
	struct list_head node;
	struct list_head counted_node;
};

static inline void udlink_rail_kick(struct udlink_rail *rail)
{
	rail->ops->kick(rail);
}

static inline bool udlink_rail_active(const struct udlink_rail *rail)
{
	return rail->attached && READ_ONCE(rail->port->active);
}

static inline u32 udlink_rail_mtu(const struct udlink_rail *rail)
{
	return min_t(u32, READ_ONCE(rail->port->mtu), rail->qp_mtu);
}

/* Between these two its tally is part of the port's counters, and afterwards it stays there. */
void udlink_rail_init(struct udlink_rail *rail);
void udlink_rail_destroy(struct udlink_rail *rail);

int __must_check udlink_rail_attach(struct udlink_rail *rail);
/* Its QP is gone, and nothing is parked. The owner may have cleared attached already. */
void udlink_rail_detach(struct udlink_rail *rail);

/* Acts on the events that came since the last call, and returns them. */
unsigned long udlink_rail_take_events(struct udlink_rail *rail);
/* Resumes what waited for a destination. Returns how much, and kicks if it left some. */
unsigned int udlink_rail_resume(struct udlink_rail *rail);

/* The index of @pkey's partition, with full membership if it can, or -ENOKEY. */
int udlink_rail_find_pkey(struct udlink_rail *rail, u16 pkey);

void udlink_rails_notify(struct udlink_port *port, unsigned long events);

/* Between struct udlink_addr and what the verbs speak. */

#define UDLINK_QKEY_CONTROLLED	BIT(31)
#define UDLINK_MAX_SL		15

/* The last local GID that a packet came to, which saves a search of the table. */
struct udlink_gid_cache {
	union ib_gid gid;
	enum ib_gid_type type;
	unsigned int generation;
	u16 vlan;
	u8 index;
	bool valid;
};

/* Unicast and well formed, or -EINVAL or -EDESTADDRREQ. An @smp may go to any LID. */
int __must_check udlink_addr_check(const struct udlink_port *port, const struct udlink_addr *addr,
				   bool smp);
/* The index of @addr's partition, or -ENOKEY. */
int udlink_addr_pkey_index(struct udlink_rail *rail, const struct udlink_addr *addr);
void udlink_addr_to_key(const struct udlink_rail *rail, const struct udlink_addr *addr,
			struct ib_pd *pd, struct udlink_dest_key *key);
/* Whether both lead to the same port. */
bool udlink_addr_same_port(const struct udlink_port *port, const struct udlink_addr *a,
			   const struct udlink_addr *b);

enum udlink_family {
	UDLINK_FAMILY_INFINIBAND,
	UDLINK_FAMILY_IPV4,
	UDLINK_FAMILY_IPV6,		/* RoCE v1 too */
};

/* Every RoCE packet has one, and bnxt_re says so only on QP1. */
static inline bool udlink_wc_has_grh(const struct udlink_port *port, const struct ib_wc *wc)
{
	return port->roce || wc->wc_flags & IB_WC_GRH;
}

static inline enum rdma_network_type udlink_wc_network(const struct udlink_port *port,
						       const struct ib_wc *wc,
						       const union rdma_network_hdr *hdr)
{
	if (!port->roce)
		return RDMA_NETWORK_IB;
	if (wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE)
		return wc->network_hdr_type;
	if (ib_get_rdma_header_version(hdr) == 4)
		return RDMA_NETWORK_IPV4;
	return hdr->ibgrh.next_hdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
}

/* The way back to a packet's sender, but for the partition. Any context. */
void udlink_addr_reverse(struct udlink_port *port, const struct ib_wc *wc, const void *grh,
			 struct udlink_gid_cache *last, struct udlink_addr *addr);

/*
 * A rail's place in a multicast group: with the subnet administrator on InfiniBand, and
 * in the IP group on RoCE. Both count their users, so a node joins only once. A work item
 * joins, joins again whenever that is lost, and leaves.
 */

struct udlink_group;

struct udlink_group_user {
	/* Atomic: udlink_group_state() has changed. */
	void (*changed)(struct udlink_group_user *user);
};

/* Takes @addr's gid, and what describes a path. ERR_PTR() if it is no group's. */
struct udlink_group *udlink_group_join(struct udlink_rail *rail, const struct udlink_addr *addr,
				       u32 qkey, bool send_only, struct udlink_group_user *user);
/* Returns 0 and fills in how to send there; -EINPROGRESS; or why the last try failed. */
int __must_check udlink_group_state(struct udlink_group *group, struct udlink_addr *addr);
/* After an event on the port. */
void udlink_group_refresh(struct udlink_group *group);
/* Does not wait. The user hears no more. */
void udlink_group_leave(struct udlink_group *group);
void udlink_groups_init(void);
void udlink_groups_exit(void);

/*
 * A CQ whose interrupt only kicks its rail's owner. The owner decides how long
 * to poll and when to arm, which ib_alloc_cq() would decide for us.
 */

#define UDLINK_CQ_BATCH	16

struct udlink_cq {
	struct udlink_rail *rail;
	struct ib_cq *ibcq;
	void (*complete)(struct udlink_cq *cq, const struct ib_wc *wc);
	bool armed;		/* the interrupt clears it */
	struct ib_wc batch[UDLINK_CQ_BATCH];
};

int __must_check udlink_cq_create(struct udlink_cq *cq, struct udlink_rail *rail, u32 entries,
				  void (*complete)(struct udlink_cq *cq, const struct ib_wc *wc));
void udlink_cq_destroy(struct udlink_cq *cq);

/* Fills cq->batch, for an owner that goes through it by itself. */
static inline int udlink_cq_fetch(struct udlink_cq *cq)
{
	udlink_count(&cq->rail->tally, UDLINK_C_CQ_POLLS);
	return ib_poll_cq(cq->ibcq, UDLINK_CQ_BATCH, cq->batch);
}

/* Takes at most @budget completions, and kicks the owner if it used that up. */
unsigned int udlink_cq_poll(struct udlink_cq *cq, unsigned int budget);
/* True if something came too early to interrupt. The owner must then poll, and arm again. */
bool __must_check udlink_cq_arm(struct udlink_cq *cq);

/*
 * A route is an address that its owner sends to often. While it is in use it has
 * a lease: one reference to its destination, which all of its packets share, so a
 * send hashes nothing and writes no line of the cache's. The rail takes a lease
 * back when it lies idle or goes out of date, and the next send looks it up again.
 */

struct udlink_lease {
	struct udlink_dest *dest;
	struct udlink_route *route;	/* NULL once only packets keep it */
	struct list_head node;
	u32 refs;			/* the route and each packet */
	bool used;			/* since the last udlink_routes_expire() */
};

/* All zero, it is released. It must not move while it has a lease. */
struct udlink_route {
	struct udlink_addr addr;
	struct udlink_lease *lease;
};

/* @route is released. -EINVAL as from udlink_addr_check(), and then it must not be used. */
int __must_check udlink_route_init(struct udlink_rail *rail, struct udlink_route *route,
				   const struct udlink_addr *addr);
/* At any time, also twice, with packets under way or after the rail was detached. */
void udlink_route_release(struct udlink_rail *rail, struct udlink_route *route);
/* Gives @route a lease on @dest if it can, with a reference of its own. */
void udlink_route_bind(struct udlink_rail *rail, struct udlink_route *route,
		       struct udlink_dest *dest);
/* Takes back the leases that were not used since the last call, or @all. */
void udlink_routes_expire(struct udlink_rail *rail, bool all);
void udlink_lease_free(struct udlink_rail *rail, struct udlink_lease *lease);

/* For one packet. NULL if the destination has to be looked up. */
static inline struct udlink_lease *udlink_lease_get(struct udlink_route *route)
{
	struct udlink_lease *lease = route->lease;

	/* Its age is left to the cache's sweep, which makes it stale. */
	if (unlikely(!lease || udlink_dest_invalidated(lease->dest)))
		return NULL;
	lease->refs++;
	lease->used = true;
	return lease;
}

static inline void udlink_lease_put(struct udlink_rail *rail, struct udlink_lease *lease)
{
	if (unlikely(!--lease->refs))
		udlink_lease_free(rail, lease);
}

#endif
