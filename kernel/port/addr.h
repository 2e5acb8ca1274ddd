/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Between struct udlink_addr and what the verbs speak. */
#ifndef UDLINK_ADDR_H
#define UDLINK_ADDR_H

#include "port/rail.h"

#define UDLINK_QKEY_CONTROLLED	BIT(31)
#define UDLINK_MAX_SL		15

/* The last local GID that a packet came to, which saves a search of the table. */
struct udlink_gid_memo {
	union ib_gid gid;
	enum ib_gid_type type;
	unsigned int generation;
	u16 vlan;
	u8 index;
	bool valid;
};

/* Unicast and well formed, or -EINVAL. An @smp may go to any LID. */
int __must_check udlink_addr_check(const struct udlink_port *port, const struct udlink_addr *addr,
				   bool smp);
/* The index of @addr's partition, or -ENOKEY. */
int udlink_addr_pkey_index(struct udlink_rail *rail, const struct udlink_addr *addr);
void udlink_addr_to_key(const struct udlink_rail *rail, const struct udlink_addr *addr,
			struct ib_pd *pd, struct udlink_dest_key *key);
/* Whether both lead to the same port. */
bool udlink_addr_same_port(const struct udlink_port *port, const struct udlink_addr *a,
			   const struct udlink_addr *b);

/* The way back to a packet's sender, but for the partition. Any context. */
void udlink_addr_reverse(struct udlink_port *port, const struct ib_wc *wc, const void *grh,
			 struct udlink_gid_memo *memo, struct udlink_addr *addr);

#endif
