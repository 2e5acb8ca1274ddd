// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The node's inboxes: who may reach one, and the packets that wait in it. */
#include <linux/hashtable.h>
#include <linux/slab.h>

#include "compat/compat.h"
#include "message/local/local.h"

/*
 * So many packets wait outside the account. Even at its bound, an endpoint must get
 * the acknowledgements that free its memory, and the messages that it has asked for.
 */
#define UDLINK_INBOX_RESERVE	16

#define UDLINK_PKEY_FULL	BIT(15)

static DEFINE_HASHTABLE(udlink_inboxes, 10);
static DEFINE_SPINLOCK(udlink_inboxes_lock);

void udlink_inbox_open(struct udlink_inbox *inbox)
{
	refcount_set(&inbox->users, 1);
	init_completion(&inbox->unused);
	init_llist_head(&inbox->packets);
	init_rwsem(&inbox->reading);
	inbox->epoch = 1;
	spin_lock_init(&inbox->share.lock);

	spin_lock(&udlink_inboxes_lock);
	hash_add_rcu(udlink_inboxes, &inbox->node, inbox->incarnation);
	spin_unlock(&udlink_inboxes_lock);
}

void udlink_inbox_destroy(struct udlink_inbox *inbox)
{
	struct udlink_local_packet *packet, *next;

	spin_lock(&udlink_inboxes_lock);
	hash_del_rcu(&inbox->node);
	spin_unlock(&udlink_inboxes_lock);
	udlink_inbox_put(inbox);
	wait_for_completion(&inbox->unused);

	llist_for_each_entry_safe(packet, next, udlink_inbox_take(inbox), node)
		udlink_inbox_free_packet(inbox, packet);
	kfree_rcu(inbox, rcu);
}

/* As an adapter has it: the same partition, and not two limited members. */
static bool udlink_pkeys_match(u16 a, u16 b)
{
	return a && b && !((a ^ b) & ~UDLINK_PKEY_FULL) && (a | b) & UDLINK_PKEY_FULL;
}

struct udlink_inbox *udlink_inbox_get(const struct udlink_inbox *from, u64 incarnation)
{
	struct udlink_inbox *inbox;

	rcu_read_lock();
	hash_for_each_possible_rcu(udlink_inboxes, inbox, node, incarnation)
		if (inbox->incarnation == incarnation)
			break;
	if (inbox && (inbox->net != from->net ||
		      !udlink_pkeys_match(READ_ONCE(inbox->pkey), READ_ONCE(from->pkey)) ||
		      !refcount_inc_not_zero(&inbox->users)))
		inbox = NULL;
	rcu_read_unlock();
	return inbox;
}

/* What the allocator gives for it, or a little more. */
static size_t udlink_local_packet_cost(u32 size)
{
	return roundup_pow_of_two(sizeof(struct udlink_local_packet) + size);
}

bool udlink_inbox_post(struct udlink_inbox *inbox, const struct udlink_wire_rail *source,
		       const void *data, u32 size)
{
	int place = atomic_inc_return(&inbox->nr_packets);
	bool charged = place > UDLINK_INBOX_RESERVE;
	struct udlink_local_packet *packet;
	struct mem_cgroup *previous;

	if (place > UDLINK_INBOX_DEPTH ||
	    (charged && !udlink_account_charge(inbox->account, udlink_local_packet_cost(size))))
		goto refuse;

	/* The sender holds its own lock, and must not wait long for the receiver's cgroup. */
	previous = set_active_memcg(inbox->account->memcg);
	packet = kmalloc(struct_size(packet, data, size),
			 GFP_KERNEL_ACCOUNT | __GFP_NOWARN | __GFP_NORETRY);
	set_active_memcg(previous);
	if (!packet)
		goto uncharge;

	packet->source = *source;
	packet->size = size;
	packet->charged = charged;
	memcpy(packet->data, data, size);
	llist_add(&packet->node, &inbox->packets);
	return true;

uncharge:
	if (charged)
		udlink_account_uncharge(inbox->account, udlink_local_packet_cost(size));
refuse:
	atomic_dec(&inbox->nr_packets);
	return false;
}

struct llist_node *udlink_inbox_take(struct udlink_inbox *inbox)
{
	return llist_reverse_order(llist_del_all(&inbox->packets));
}

void udlink_inbox_free_packet(struct udlink_inbox *inbox, struct udlink_local_packet *packet)
{
	if (packet->charged)
		udlink_account_uncharge(inbox->account, udlink_local_packet_cost(packet->size));
	atomic_dec(&inbox->nr_packets);
	kfree(packet);
}
