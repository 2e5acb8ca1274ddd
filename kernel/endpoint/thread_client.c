// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint as a client of the progress thread, which is a runner while awake. */
#include "compat/compat.h"
#include "endpoint/endpoint.h"

static bool udlink_ep_thread_poll(struct udlink_thread_client *client)
{
	struct udlink_ep *ep = container_of(client, struct udlink_ep, thread_client);
	struct mem_cgroup *previous;
	bool busy;

	if (!mutex_trylock(&ep->lock))
		return false;
	if (!ep->thread_runs) {
		ep->thread_runs = true;
		ep->pending |= UDLINK_PENDING_FLAGS;
		udlink_ep_join(ep);
	}
	previous = set_active_memcg(ep->account.memcg);
	busy = udlink_ep_round(ep);
	set_active_memcg(previous);
	mutex_unlock(&ep->lock);
	return busy;
}

static bool udlink_ep_release_thread(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	struct mem_cgroup *previous;
	bool busy;

	if (!ep->thread_runs)
		return false;

	ep->thread_runs = false;
	udlink_ep_publish(ep);
	/* WK2, pairs with WK1: we see the new entry, or the process sees the flag. */
	smp_mb();
	previous = set_active_memcg(ep->account.memcg);
	busy = udlink_ep_round(ep);
	busy |= udlink_ep_arm(ep);
	set_active_memcg(previous);
	udlink_ep_leave(ep);
	return busy;
}

static bool udlink_ep_thread_rest(struct udlink_thread_client *client)
{
	struct udlink_ep *ep = container_of(client, struct udlink_ep, thread_client);
	bool busy;

	if (!mutex_trylock(&ep->lock))
		return true;
	busy = udlink_ep_release_thread(ep);
	mutex_unlock(&ep->lock);
	return busy;
}

int udlink_ep_join_thread(struct udlink_ep *ep)
{
	int err;

	ep->thread_client.poll = udlink_ep_thread_poll;
	ep->thread_client.rest = udlink_ep_thread_rest;
	err = udlink_thread_add(&ep->rails[0]->port->thread, &ep->thread_client);
	if (err)
		return err;

	mutex_lock(&ep->lock);
	ep->uses_thread = true;
	udlink_ep_publish(ep);
	mutex_unlock(&ep->lock);
	return 0;
}

void udlink_ep_leave_thread(struct udlink_ep *ep)
{
	if (!ep->uses_thread)
		return;

	udlink_thread_remove(&ep->rails[0]->port->thread, &ep->thread_client);
	mutex_lock(&ep->lock);
	udlink_ep_release_thread(ep);
	mutex_unlock(&ep->lock);
}
