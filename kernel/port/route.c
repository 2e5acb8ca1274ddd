// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "port/port.h"

int udlink_route_init(struct udlink_rail *rail, struct udlink_route *route,
		      const struct udlink_addr *addr)
{
	*route = (struct udlink_route) { .addr = *addr };
	return udlink_addr_check(rail->port, addr, false);
}

void udlink_lease_free(struct udlink_rail *rail, struct udlink_lease *lease)
{
	udlink_dest_put(lease->dest);
	udlink_freelist_put(&rail->free_leases, lease);
}

void udlink_route_release(struct udlink_rail *rail, struct udlink_route *route)
{
	struct udlink_lease *lease = route->lease;

	if (!lease)
		return;
	route->lease = NULL;
	lease->route = NULL;
	list_del(&lease->node);
	udlink_lease_put(rail, lease);
}

void udlink_route_bind(struct udlink_rail *rail, struct udlink_route *route,
		       struct udlink_dest *dest)
{
	const struct udlink_dest_cache *cache = dest->cache;
	struct udlink_lease *lease;

	/* Where handles run short, none is held for longer than a packet needs it. */
	if (READ_ONCE(cache->handles) > cache->max_handles / 2)
		return;
	lease = udlink_freelist_get(&rail->free_leases);
	if (!lease)
		return;

	refcount_inc(&dest->refs);
	*lease = (struct udlink_lease) { .dest = dest, .route = route, .refs = 1, .used = true };
	list_add(&lease->node, &rail->leases);
	route->lease = lease;
}

void udlink_routes_expire(struct udlink_rail *rail, bool all)
{
	struct udlink_lease *lease, *next;

	list_for_each_entry_safe(lease, next, &rail->leases, node) {
		if (all || !lease->used)
			udlink_route_release(rail, lease->route);
		else
			lease->used = false;
	}
}
