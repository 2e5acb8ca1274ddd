/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The neighbour whose MAC an address handle holds. Its IP address is kept as a GID. */
#ifndef UDLINK_NEIGHBOUR_H
#define UDLINK_NEIGHBOUR_H

#include <rdma/ib_verbs.h>

struct neighbour;

/* Any context. False if it is no IP neighbour. */
bool udlink_neighbour_gid(const struct neighbour *neigh, union ib_gid *gid);

/* Sets @hop to the router, if the route from @sgid to @dgid has one. */
void udlink_neighbour_next_hop(const struct ib_gid_attr *sgid, const union ib_gid *dgid,
			       union ib_gid *hop);

#endif
