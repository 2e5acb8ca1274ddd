// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A datagram endpoint's groups: their numbers, their routes, and the QP's place in each. */
#include <linux/jhash.h>
#include <linux/xarray.h>

#include "datagram/datagram.h"

/* A group, and its socket or its place in ib_sa. */
#define UDLINK_GROUP_COST	SZ_4K
#define UDLINK_ATTACH_RETRY_NS	(100 * NSEC_PER_MSEC)

struct udlink_membership {
	struct udlink_group *group;
	struct hlist_node by_name;
	struct hlist_node by_mgid;	/* from the first join on */
	union ib_gid name;		/* as the program gave it */
	struct udlink_route route;
	u32 number;
	int status;			/* as of the last look */
	bool send_only;
	bool attached;
};

struct udlink_multicast {
	struct udlink_group_user user;
	struct udlink_ep *ep;
	bool changed;			/* any context sets it */
	struct xarray by_number;
	u32 next_number;
	u32 count;
	DECLARE_HASHTABLE(by_name, 7);
	DECLARE_HASHTABLE(by_mgid, 7);
};

static u32 udlink_gid_hash(const void *gid)
{
	return jhash(gid, sizeof(union ib_gid), 0);
}

static struct udlink_membership *udlink_membership_named(struct udlink_multicast *multicast,
							 const u8 *gid)
{
	struct udlink_membership *member;

	if (multicast)
		hash_for_each_possible(multicast->by_name, member, by_name, udlink_gid_hash(gid))
			if (!memcmp(&member->name, gid, sizeof(member->name)))
				return member;
	return NULL;
}

static struct udlink_membership *udlink_membership_of(struct udlink_multicast *multicast, const u8 *mgid)
{
	struct udlink_membership *member;

	hash_for_each_possible(multicast->by_mgid, member, by_mgid, udlink_gid_hash(mgid))
		if (!memcmp(member->route.addr.gid, mgid, sizeof(member->route.addr.gid)))
			return member;
	return NULL;
}

/* While it joins again, sends take the old route. */
struct udlink_route *udlink_multicast_route(struct udlink_ep *ep, const u8 *gid)
{
	struct udlink_membership *member = udlink_membership_named(ep->service, gid);

	if (!udlink_gid_is_multicast(gid))
		return ERR_PTR(-EINVAL);
	return member && hash_hashed(&member->by_mgid) ? &member->route : ERR_PTR(-ENOTCONN);
}

int udlink_multicast_number(struct udlink_ep *ep, const struct udlink_source *from)
{
	const union rdma_network_hdr *hdr = from->grh;
	struct udlink_membership *member;
	struct in6_addr to;

	if (!from->gid)
		return 0;
	if (from->family == UDLINK_FAMILY_IPV4)
		ipv6_addr_set_v4mapped(hdr->roce4grh.daddr, &to);
	else
		memcpy(&to, &hdr->ibgrh.dgid, sizeof(to));
	if (!udlink_gid_is_multicast(&to))
		return 0;
	member = udlink_membership_of(ep->service, to.s6_addr);
	return member && !member->send_only ? member->number : -ENOENT;
}

static void udlink_membership_detach(struct udlink_rail *rail, struct udlink_membership *member)
{
	struct udlink_addr *addr = &member->route.addr;

	if (member->attached)
		ib_detach_mcast(rail->qp->ibqp, (union ib_gid *)addr->gid, addr->lid);
	member->attached = false;
}

/* Brings the route and the QP in line with the group, whose LID may be a new one. */
static int udlink_membership_update(struct udlink_multicast *multicast, struct udlink_membership *member)
{
	struct udlink_rail *rail = multicast->ep->rails[0];
	struct udlink_addr addr;
	int err = udlink_group_state(member->group, &addr);

	if (err)
		return err;
	/* An IPv4 group is its MGID by another name. */
	if ((udlink_membership_of(multicast, addr.gid) ?: member) != member)
		return -EADDRINUSE;

	if (addr.lid != member->route.addr.lid)
		udlink_membership_detach(rail, member);
	udlink_route_release(rail, &member->route);
	member->route.addr = addr;
	if (!hash_hashed(&member->by_mgid))
		hash_add(multicast->by_mgid, &member->by_mgid, udlink_gid_hash(addr.gid));
	if (member->send_only || member->attached)
		return 0;

	err = ib_attach_mcast(rail->qp->ibqp, (union ib_gid *)addr.gid, addr.lid);
	member->attached = !err;
	return err;
}

u64 udlink_multicast_progress(struct udlink_ep *ep)
{
	struct udlink_multicast *multicast = ep->service;
	struct udlink_membership *member;
	u64 deadline = UDLINK_NEVER;
	unsigned long number;

	if (!multicast || !READ_ONCE(multicast->changed))
		return deadline;
	/* Before we look, so that a later change sets it again. */
	smp_store_mb(multicast->changed, false);

	xa_for_each(&multicast->by_number, number, member) {
		member->status = udlink_membership_update(multicast, member);
		if (hash_hashed(&member->by_mgid) && !member->attached && !member->send_only) {
			WRITE_ONCE(multicast->changed, true);
			deadline = ep->now + UDLINK_ATTACH_RETRY_NS;
		}
	}
	return deadline;
}

static void udlink_multicast_changed(struct udlink_group_user *user)
{
	struct udlink_multicast *multicast = container_of(user, struct udlink_multicast, user);

	WRITE_ONCE(multicast->changed, true);
	udlink_ep_kick(multicast->ep);
}

void udlink_multicast_events(struct udlink_rail *rail, unsigned long events)
{
	struct udlink_multicast *multicast = udlink_rail_ep(rail)->service;
	struct udlink_membership *member;
	unsigned long number;

	if (multicast)
		xa_for_each(&multicast->by_number, number, member)
			udlink_group_refresh(member->group);
}

static void udlink_membership_end(struct udlink_multicast *multicast, struct udlink_membership *member)
{
	struct udlink_rail *rail = multicast->ep->rails[0];

	udlink_membership_detach(rail, member);
	udlink_route_release(rail, &member->route);
	if (!IS_ERR(member->group))
		udlink_group_leave(member->group);
	xa_erase(&multicast->by_number, member->number);
	hash_del(&member->by_name);
	hash_del(&member->by_mgid);
	multicast->count--;
	udlink_account_give(rail->account, UDLINK_GROUP_COST);
	kfree(member);
}

void udlink_multicast_detach(struct udlink_rail *rail, int error)
{
	struct udlink_multicast *multicast = udlink_rail_ep(rail)->service;
	struct udlink_membership *member;
	unsigned long number;

	if (multicast)
		xa_for_each(&multicast->by_number, number, member)
			udlink_membership_end(multicast, member);
}

void udlink_multicast_free(struct udlink_ep *ep)
{
	struct udlink_multicast *multicast = ep->service;

	xa_destroy(&multicast->by_number);
	udlink_account_free(&ep->account, multicast, sizeof(*multicast));
}

static struct udlink_multicast *udlink_multicast_of(struct udlink_ep *ep)
{
	struct udlink_multicast *multicast = ep->service;

	if (multicast)
		return multicast;
	multicast = udlink_account_zalloc(&ep->account, sizeof(*multicast));
	if (!multicast)
		return NULL;
	multicast->user.changed = udlink_multicast_changed;
	multicast->ep = ep;
	xa_init_flags(&multicast->by_number, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	ep->service = multicast;
	return multicast;
}

/* Returns its number, which does not soon come back. */
static int udlink_membership_begin(struct udlink_ep *ep, const struct udlink_join_args *args)
{
	struct udlink_multicast *multicast = udlink_multicast_of(ep);
	struct udlink_membership *member;
	int err;

	if (!multicast)
		return -ENOMEM;
	if (udlink_membership_named(multicast, args->group.gid))
		return -EADDRINUSE;
	if (multicast->count == UDLINK_MAX_GROUPS)
		return -ENOSPC;
	if (!udlink_account_take(&ep->account, UDLINK_GROUP_COST))
		return -ENOBUFS;
	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member) {
		udlink_account_give(&ep->account, UDLINK_GROUP_COST);
		return -ENOMEM;
	}

	multicast->count++;
	memcpy(&member->name, args->group.gid, sizeof(member->name));
	hash_add(multicast->by_name, &member->by_name, udlink_gid_hash(&member->name));
	member->status = -EINPROGRESS;
	member->send_only = args->flags & UDLINK_GROUP_SEND_ONLY;
	member->group = udlink_group_join(ep->rails[0], &args->group, ep->qkey, member->send_only,
					  &multicast->user);
	err = PTR_ERR_OR_ZERO(member->group) ?:
	      xa_alloc_cyclic(&multicast->by_number, &member->number, member, xa_limit_31b,
			      &multicast->next_number, GFP_KERNEL_ACCOUNT);
	if (err >= 0)
		return member->number;
	udlink_membership_end(multicast, member);
	return err;
}

/* Or NULL. */
static struct udlink_membership *udlink_membership_find(struct udlink_ep *ep, u32 number)
{
	struct udlink_multicast *multicast = ep->service;

	return multicast ? xa_load(&multicast->by_number, number) : NULL;
}

static bool udlink_membership_settled(struct udlink_ep *ep, void *number)
{
	const struct udlink_membership *member = udlink_membership_find(ep, *(int *)number);

	return !member || member->status != -EINPROGRESS;
}

/* The first try decides. Another thread may leave the group while this one sleeps. */
static int udlink_multicast_join(struct udlink_ep *ep, const struct udlink_join_args *args)
{
	struct udlink_membership *member;
	int number, err;

	if (args->flags & ~UDLINK_GROUP_SEND_ONLY || args->reserved ||
	    memchr_inv(args->group.reserved, 0, sizeof(args->group.reserved)))
		return -EINVAL;
	number = udlink_membership_begin(ep, args);
	if (number < 0)
		return number;

	err = udlink_ep_wait_for(ep, udlink_membership_settled, &number, KTIME_MAX);
	member = udlink_membership_find(ep, number);
	err = err ?: member ? member->status : -ECANCELED;
	if (err && member)
		udlink_membership_end(ep->service, member);
	return err ?: number;
}

static int udlink_multicast_leave(struct udlink_ep *ep, u32 number)
{
	struct udlink_membership *member = udlink_membership_find(ep, number);

	if (!member)
		return -ENOENT;
	udlink_membership_end(ep->service, member);
	return 0;
}

long udlink_multicast_ioctl(struct udlink_ep *ep, unsigned int cmd, void __user *arg)
{
	bool joins = UDLINK_IOCTL(cmd) == UDLINK_IOCTL(UDLINK_IOC_GROUP_JOIN);
	struct udlink_join_args args;
	u32 number;
	int ret;

	if (joins)
		ret = udlink_ioctl_in(&args, sizeof(args), cmd, arg);
	else if (UDLINK_IOCTL(cmd) == UDLINK_IOCTL(UDLINK_IOC_GROUP_LEAVE))
		ret = udlink_ioctl_in(&number, sizeof(number), cmd, arg);
	else
		ret = -ENOTTY;
	ret = ret ?: udlink_ep_begin(ep);
	if (ret)
		return ret;
	ret = joins ? udlink_multicast_join(ep, &args) : udlink_multicast_leave(ep, number);
	udlink_ep_end(ep);
	return ret;
}
