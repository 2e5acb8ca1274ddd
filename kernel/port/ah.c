// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Makes the address handle for a destination. On RoCE that takes a source GID
 * and a MAC first. No step waits for the network, so an unreachable address
 * holds no worker.
 */
#include <net/if_inet6.h>
#include <net/ip.h>
#include <rdma/ib_addr.h>

#include "port/port.h"

/* Long enough for the neighbour table to ask three times. */
#define UDLINK_NEIGHBOUR_TIMEOUT_MS	3000
#define UDLINK_IB_HOP_LIMIT		64
/* With the delay doubling to its cap, a full device gets about two seconds. */
#define UDLINK_AH_TRIES			24
#define UDLINK_AH_MAX_DELAY_MS		128U

struct udlink_ah_job;

/* Returns -EINPROGRESS once it has arranged the next step, or a failure. */
typedef int udlink_ah_step(struct udlink_ah_job *job);

struct udlink_ah_job {
	struct udlink_dest dest;
	struct delayed_work work;
	udlink_ah_step *step;
	const struct ib_gid_attr *sgid;
	struct rdma_dev_addr link;
	union ib_gid routed;
	int lookup_status;
	unsigned int tries;
	struct ib_ah *ah;
};

static struct udlink_ah_job *udlink_ah_job_of(struct udlink_dest *dest)
{
	return container_of(dest, struct udlink_ah_job, dest);
}

static struct udlink_port *udlink_ah_port(struct udlink_ah_job *job)
{
	return container_of(job->dest.cache, struct udlink_port, dests);
}

static void udlink_ah_describe(struct udlink_ah_job *job, struct rdma_ah_attr *attr)
{
	const struct udlink_dest_key *key = &job->dest.key;
	struct udlink_port *port = udlink_ah_port(job);
	union ib_gid dgid = key->dgid;

	attr->type = rdma_ah_find_type(port->ibdev, port->num);
	rdma_ah_set_port_num(attr, port->num);
	rdma_ah_set_dlid(attr, key->dlid);
	rdma_ah_set_sl(attr, key->sl);
	rdma_ah_set_path_bits(attr, key->path_bits);
	rdma_ah_set_static_rate(attr, key->rate);
	if (!key->has_grh)
		return;

	rdma_ah_set_grh(attr, &dgid, key->flow_label, job->sgid->index,
			key->hop_limit ?: job->link.hoplimit ?: UDLINK_IB_HOP_LIMIT,
			key->traffic_class);
	/* The very entry that we resolved from, whatever has its index by now. */
	attr->grh.sgid_attr = job->sgid;
	if (port->roce)
		memcpy(attr->roce.dmac, job->dest.dmac, ETH_ALEN);
}

static int udlink_ah_create(struct udlink_ah_job *job)
{
	struct udlink_port *port = udlink_ah_port(job);
	struct rdma_ah_attr attr = {};
	unsigned int delay_ms;

	udlink_ah_describe(job, &attr);
	if (udlink_should_fail(UDLINK_FAULT_AH_CREATE))
		job->ah = ERR_PTR(-ENOMEM);
	else
		job->ah = rdma_create_ah(job->dest.key.pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	if (!IS_ERR(job->ah)) {
		udlink_port_count(port->counters, UDLINK_C_AH_CREATED, 1);
		return 0;
	}

	if (PTR_ERR(job->ah) == -EINVAL || ++job->tries == UDLINK_AH_TRIES ||
	    READ_ONCE(port->dests.closing))
		return PTR_ERR(job->ah);

	delay_ms = min(1U << job->tries, UDLINK_AH_MAX_DELAY_MS);
	job->step = udlink_ah_create;
	queue_delayed_work(udlink_wq, &job->work, msecs_to_jiffies(delay_ms));
	return -EINPROGRESS;
}

/* On ib_core's one resolver thread, which we should not hold up. */
static void udlink_ah_looked_up(int status, struct sockaddr *source, struct rdma_dev_addr *link,
				void *context)
{
	struct udlink_ah_job *job = context;

	job->lookup_status = status;
	rdma_ip2gid(source, &job->routed);
	queue_delayed_work(udlink_wq, &job->work, 0);
}

/* Routes from job->sgid if there is one, and goes on with @next. */
static int udlink_ah_look_up(struct udlink_ah_job *job, unsigned long timeout_ms,
			     udlink_ah_step *next)
{
	struct sockaddr_storage from = {}, to = {};
	struct sockaddr *source = (struct sockaddr *)&from, *target = (struct sockaddr *)&to;

	rdma_gid2ip(target, &job->dest.key.dgid);
	if (job->sgid)
		rdma_gid2ip(source, &job->sgid->gid);

	job->link = (struct rdma_dev_addr) { .net = job->dest.net, .sgid_attr = job->sgid };
	job->step = next;
	return rdma_resolve_ip(job->sgid ? source : NULL, target, &job->link, timeout_ms,
			       udlink_ah_looked_up, job->sgid, job) ?: -EINPROGRESS;
}

static int udlink_ah_have_neighbour(struct udlink_ah_job *job)
{
	if (job->lookup_status)
		return job->lookup_status == -ETIMEDOUT ? -EHOSTUNREACH : job->lookup_status;

	memcpy(job->dest.dmac, job->link.dst_dev_addr, ETH_ALEN);
	udlink_neighbour_next_hop(job->sgid, &job->dest.key.dgid, &job->dest.next_hop);
	return udlink_ah_create(job);
}

static int udlink_ah_find_neighbour(struct udlink_ah_job *job)
{
	struct in6_addr *ip = (struct in6_addr *)&job->dest.key.dgid;
	struct net_device *ndev;

	if (udlink_gid_is_ipv4(ip) != udlink_gid_is_ipv4(&job->sgid->gid))
		return -EADDRNOTAVAIL;

	if (udlink_gid_is_multicast(ip)) {
		if (udlink_gid_is_ipv4(ip))
			ip_eth_mc_map(ip->s6_addr32[3], (char *)job->dest.dmac);
		else
			ipv6_eth_mc_map(ip, (char *)job->dest.dmac);
		return udlink_ah_create(job);
	}

	/* RoCE v1 derives the MAC from a link-local GID. */
	if (job->sgid->gid_type == IB_GID_TYPE_ROCE && rdma_link_local_addr(ip)) {
		rdma_get_ll_mac(ip, job->dest.dmac);
		return udlink_ah_create(job);
	}

	rcu_read_lock();
	ndev = rdma_read_gid_attr_ndev_rcu(job->sgid);
	job->dest.ifindex = IS_ERR(ndev) ? 0 : ndev->ifindex;
	rcu_read_unlock();
	return udlink_ah_look_up(job, UDLINK_NEIGHBOUR_TIMEOUT_MS, udlink_ah_have_neighbour);
}

static int udlink_ah_use_source(struct udlink_ah_job *job, const struct ib_gid_attr *sgid)
{
	if (IS_ERR(sgid))
		return PTR_ERR(sgid);

	job->sgid = sgid;
	return udlink_ah_port(job)->roce ? udlink_ah_find_neighbour(job) : udlink_ah_create(job);
}

static int udlink_ah_have_route(struct udlink_ah_job *job)
{
	return udlink_ah_use_source(job, udlink_gid_towards(udlink_ah_port(job), job->dest.net,
							    &job->dest.key.dgid, &job->routed));
}

static int udlink_ah_begin(struct udlink_ah_job *job)
{
	const struct udlink_dest_key *key = &job->dest.key;

	if (!key->has_grh)
		return udlink_ah_create(job);
	if (!key->netns)
		return udlink_ah_use_source(job, udlink_gid_at(udlink_ah_port(job), key->gid_index));

	/* Only to learn the route's source address, so with no time for an answer. */
	return udlink_ah_look_up(job, 0, udlink_ah_have_route);
}

static bool udlink_ah_source_gone(struct udlink_ah_job *job)
{
	bool gone;

	rcu_read_lock();
	gone = udlink_ah_port(job)->roce && IS_ERR(rdma_read_gid_attr_ndev_rcu(job->sgid));
	rcu_read_unlock();
	return gone;
}

static void udlink_ah_work(struct work_struct *work)
{
	struct udlink_ah_job *job = container_of(to_delayed_work(work), struct udlink_ah_job, work);
	int err = job->step(job);

	if (err == -EINPROGRESS)
		return;
	/* ib_core's word for a GID that was deleted meanwhile, which is no fault of the address. */
	if (err == -EINVAL && job->sgid && udlink_ah_source_gone(job))
		err = -EADDRNOTAVAIL;
	if (job->sgid)
		rdma_put_gid_attr(job->sgid);
	udlink_dest_resolved(&job->dest, err ? ERR_PTR(err) : job->ah);
}

static void udlink_ah_resolve(struct udlink_dest *dest)
{
	struct udlink_ah_job *job = udlink_ah_job_of(dest);

	job->step = udlink_ah_begin;
	job->sgid = NULL;
	job->link.hoplimit = 0;
	job->tries = 0;
	queue_delayed_work(udlink_wq, &job->work, 0);
}

static void udlink_ah_destroy(struct udlink_dest *dest)
{
	rdma_destroy_ah(dest->ah, RDMA_DESTROY_AH_SLEEPABLE);
}

static struct udlink_dest *udlink_ah_alloc(struct udlink_dest_cache *cache)
{
	struct udlink_ah_job *job;

	if (udlink_should_fail(UDLINK_FAULT_POOL_REFILL))
		return NULL;

	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return NULL;
	INIT_DELAYED_WORK(&job->work, udlink_ah_work);
	return &job->dest;
}

static void udlink_ah_free(struct udlink_dest *dest)
{
	kfree(udlink_ah_job_of(dest));
}

const struct udlink_dest_ops udlink_ah_ops = {
	.alloc = udlink_ah_alloc,
	.free = udlink_ah_free,
	.resolve = udlink_ah_resolve,
	.destroy_ah = udlink_ah_destroy,
};
