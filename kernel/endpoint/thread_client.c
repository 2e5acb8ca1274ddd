// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An endpoint as a client of the progress thread, which attends it while awake. */
#include "endpoint/progress.h"

static bool udlink_ep_thread_poll(struct udlink_thread_client *client)
{
	struct udlink_ep *ep = container_of(client, struct udlink_ep, thread_client);
	bool busy;

	if (!mutex_trylock(&ep->lock))
		return false;
	if (!ep->thread_attends) {
		ep->thread_attends = true;
		udlink_ep_attend(ep);
	}
	busy = udlink_ep_round(ep);
	mutex_unlock(&ep->lock);
	return busy;
}

static bool udlink_ep_release_thread(struct udlink_ep *ep)
	__must_hold(&ep->lock)
{
	bool busy;

	if (!ep->thread_attends)
		return false;

	ep->thread_attends = false;
	udlink_ep_publish(ep);
	/* WK2, pairs with WK1: we see the new entry, or the process sees the flag. */
	smp_mb();
	busy = udlink_ep_round(ep) || udlink_ep_arm(ep);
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
