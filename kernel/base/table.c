// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "base/base.h"

#define UDLINK_TABLE_FIRST_ORDER	6
#define UDLINK_GOLDEN_RATIO		0x9e3779b97f4a7c15ULL

static size_t udlink_table_buckets(const struct udlink_table *table)
{
	return table->buckets ? BIT(64 - table->shift) : 0;
}

static int udlink_table_resize(struct udlink_table *table, u32 shift)
{
	size_t count = udlink_table_buckets(table), i;
	struct hlist_head *old = table->buckets, *buckets;
	struct udlink_table_node *node;
	struct hlist_node *next;

	buckets = udlink_account_zalloc(table->account, sizeof(*buckets) << (64 - shift));
	if (!buckets)
		return -ENOMEM;
	table->buckets = buckets;
	table->shift = shift;

	for (i = 0; i < count; i++)
		hlist_for_each_entry_safe(node, next, &old[i], bucket)
			hlist_add_head(&node->bucket,
				       udlink_table_bucket(table, node->key, node->scope));
	udlink_account_free(table->account, old, count * sizeof(*old));
	return 0;
}

int udlink_table_init(struct udlink_table *table, struct udlink_account *account, u64 secret)
{
	*table = (struct udlink_table) {
		.secret = { secret | 1, (secret ^ secret >> 32) * UDLINK_GOLDEN_RATIO | 1 },
		.account = account,
	};
	return udlink_table_resize(table, 64 - UDLINK_TABLE_FIRST_ORDER);
}

void udlink_table_destroy(struct udlink_table *table)
{
	if (table->buckets)
		udlink_account_free(table->account, table->buckets,
				    udlink_table_buckets(table) * sizeof(*table->buckets));
	table->buckets = NULL;
}

void udlink_table_add(struct udlink_table *table, struct udlink_table_node *node, u64 key,
		      u32 scope)
{
	struct hlist_head *bucket = udlink_table_bucket(table, key, scope);
	struct udlink_table_node *first = udlink_table_search(bucket, key, scope);

	node->key = key;
	node->scope = scope;
	if (first) {
		INIT_HLIST_NODE(&node->bucket);
		list_add_tail(&node->equals, &first->equals);
		return;
	}

	INIT_LIST_HEAD(&node->equals);
	hlist_add_head(&node->bucket, bucket);
	if (unlikely(++table->keys > BIT(64 - table->shift)))
		udlink_table_resize(table, table->shift - 1);
}

void udlink_table_remove(struct udlink_table *table, struct udlink_table_node *node)
{
	if (list_empty(&node->equals)) {
		table->keys--;
		hlist_del(&node->bucket);
		return;
	}
	if (!hlist_unhashed(&node->bucket)) {
		hlist_add_behind(&list_next_entry(node, equals)->bucket, &node->bucket);
		hlist_del(&node->bucket);
	}
	list_del(&node->equals);
}
