// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "internal.h"

#define UDLINK_TABLE_FIRST_BITS	6
#define UDLINK_GOLDEN_RATIO	0x9e3779b97f4a7c15ULL

/* Peers choose the keys, so the hash depends on a secret. */
static struct hlist_head *udlink_keys_bucket(const struct udlink_keys *table,
					      u64 key, u32 scope)
{
	u64 secret = table->proto->config.secret;
	u64 hash = (key ^ secret) * UDLINK_GOLDEN_RATIO;

	hash = ((hash ^ hash >> 32) + scope) * UDLINK_GOLDEN_RATIO;
	hash = (hash ^ hash >> 32) * (secret | 1);
	return &table->buckets[hash >> (64 - table->bits)];
}

static int udlink_keys_resize(struct udlink_keys *table, u32 bits)
{
	struct hlist_head *old = table->buckets, *buckets;
	u32 count = old ? BIT(table->bits) : 0;
	struct udlink_keys_node *node;
	struct hlist_node *next;

	buckets = udlink_proto_zalloc(table->proto, sizeof(*buckets) << bits);
	if (!buckets)
		return -ENOMEM;
	table->buckets = buckets;
	table->bits = bits;

	while (count--)
		hlist_for_each_entry_safe(node, next, &old[count], bucket)
			hlist_add_head(&node->bucket,
				       udlink_keys_bucket(table, node->key,
							   node->scope));
	udlink_host_free(table->proto, old);
	return 0;
}

int udlink_keys_init(struct udlink_keys *table, struct udlink_proto *proto)
{
	table->proto = proto;
	return udlink_keys_resize(table, UDLINK_TABLE_FIRST_BITS);
}

void udlink_keys_destroy(struct udlink_keys *table)
{
	if (table->buckets)
		udlink_host_free(table->proto, table->buckets);
}

struct udlink_keys_node *udlink_keys_find(const struct udlink_keys *table,
					    u64 key, u32 scope)
{
	struct udlink_keys_node *node;

	if (!table->keys)
		return NULL;
	hlist_for_each_entry(node, udlink_keys_bucket(table, key, scope),
			     bucket)
		if (node->key == key && node->scope == scope)
			return node;
	return NULL;
}

/* Cannot fail: a table that finds no memory to grow only gets slower. */
void udlink_keys_add(struct udlink_keys *table,
		      struct udlink_keys_node *node, u64 key, u32 scope)
{
	struct udlink_keys_node *first = udlink_keys_find(table, key, scope);

	node->key = key;
	node->scope = scope;
	if (first) {
		INIT_HLIST_NODE(&node->bucket);
		list_add_tail(&node->equals, &first->equals);
		return;
	}

	if (++table->keys > BIT(table->bits))
		udlink_keys_resize(table, table->bits + 1);
	INIT_LIST_HEAD(&node->equals);
	hlist_add_head(&node->bucket, udlink_keys_bucket(table, key, scope));
}

void udlink_keys_remove(struct udlink_keys *table,
			 struct udlink_keys_node *node)
{
	if (!hlist_unhashed(&node->bucket)) {
		if (list_empty(&node->equals))
			table->keys--;
		else
			hlist_add_behind(&list_next_entry(node, equals)->bucket,
					 &node->bucket);
		hlist_del(&node->bucket);
	}
	list_del(&node->equals);
}
