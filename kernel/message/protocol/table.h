/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A hash table in which equal keys queue in order of arrival. Only the first
 * of them is in a bucket, so a deep queue on one key slows no other.
 */
#ifndef UDLINK_PROTOCOL_TABLE_H
#define UDLINK_PROTOCOL_TABLE_H

#include "base.h"

struct udlink_proto;

struct udlink_keys_node {
	struct hlist_node bucket;
	struct list_head equals;
	u64 key;
	u32 scope;
};

struct udlink_keys {
	struct udlink_proto *proto;
	struct hlist_head *buckets;
	u32 bits;
	u32 keys;
};

int udlink_keys_init(struct udlink_keys *table, struct udlink_proto *proto);
void udlink_keys_destroy(struct udlink_keys *table);
struct udlink_keys_node *udlink_keys_find(const struct udlink_keys *table,
					    u64 key, u32 scope);
void udlink_keys_add(struct udlink_keys *table,
		      struct udlink_keys_node *node, u64 key, u32 scope);
void udlink_keys_remove(struct udlink_keys *table,
			 struct udlink_keys_node *node);

/* The oldest @type with this key, or NULL. */
#define udlink_keys_first(table, key, scope, type, member) ({		\
	struct udlink_keys_node *found = udlink_keys_find(table, key, scope); \
	found ? container_of(found, type, member) : NULL;		\
})

#endif
