// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Bounds the memory of an endpoint, of its user and of all users together, in
 * bytes. Senders wait from three quarters of a bound on, which leaves the rest for
 * what lets their queues drain.
 */
#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "base/base.h"
#include "compat/compat.h"

#define UDLINK_ACCOUNT_BATCH	SZ_64K
/* Paid at setup and kept, so that no other endpoint can bring this one to a halt. */
#define UDLINK_ACCOUNT_FLOOR	SZ_256K
/* Past this, kmalloc() would round up by too much. */
#define UDLINK_KMALLOC_MAX	SZ_64K
/* Every caller copes with a failure, so nobody is killed for it. */
#define UDLINK_ACCOUNT_GFP	(GFP_KERNEL_ACCOUNT | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

struct udlink_user {
	struct list_head node;
	kuid_t uid;
	unsigned int accounts;
	atomic_long_t bytes;
};

static LIST_HEAD(udlink_users);
static DEFINE_MUTEX(udlink_users_lock);
static atomic_long_t udlink_node_bytes;

static unsigned int endpoint_memory_mb, user_memory_mb, node_memory_mb;
module_param(endpoint_memory_mb, uint, 0644);
MODULE_PARM_DESC(endpoint_memory_mb, "The most that an endpoint may hold, in MiB (1/8 of RAM)");
module_param(user_memory_mb, uint, 0644);
MODULE_PARM_DESC(user_memory_mb, "The same for all endpoints of a user (1/4 of RAM)");
module_param(node_memory_mb, uint, 0644);
MODULE_PARM_DESC(node_memory_mb, "The same for all users together; root may go past (1/2 of RAM)");

void udlink_accounts_init(void)
{
	unsigned long ram_mb = totalram_pages() >> (20 - PAGE_SHIFT);

	endpoint_memory_mb = endpoint_memory_mb ?: ram_mb / 8;
	user_memory_mb = user_memory_mb ?: ram_mb / 4;
	node_memory_mb = node_memory_mb ?: ram_mb / 2;
}

static s64 udlink_bound_left(const unsigned int *mb, const atomic_long_t *bytes, int quarters)
{
	return (s64)READ_ONCE(*mb) * (SZ_1M / 4) * quarters - atomic_long_read(bytes);
}

/* What is left below so many quarters of the nearest bound. */
static s64 udlink_account_left(const struct udlink_account *account, int quarters)
{
	s64 own = udlink_bound_left(&endpoint_memory_mb, &account->bytes, quarters);
	s64 user = udlink_bound_left(&user_memory_mb, &account->user->bytes, quarters);
	s64 node = udlink_bound_left(&node_memory_mb, &udlink_node_bytes, quarters);

	/* Users must not be able to shut the subnet manager out. */
	return uid_eq(account->user->uid, GLOBAL_ROOT_UID) ? min(own, user) : min3(own, user, node);
}

u64 udlink_account_room(const struct udlink_account *account)
{
	return max_t(s64, udlink_account_left(account, 3), 0);
}

static void udlink_account_add(struct udlink_account *account, long bytes)
{
	atomic_long_add(bytes, &account->bytes);
	atomic_long_add(bytes, &account->user->bytes);
	atomic_long_add(bytes, &udlink_node_bytes);
	udlink_port_count(account->counters, UDLINK_C_MEMORY_BYTES, bytes);
}

void udlink_account_uncharge(struct udlink_account *account, size_t bytes)
{
	udlink_account_add(account, -(long)bytes);
}

bool udlink_account_charge(struct udlink_account *account, size_t bytes)
{
	udlink_account_add(account, bytes);
	/* Of two that charge at once, at least one sees both. */
	smp_mb__after_atomic();
	if (udlink_account_left(account, 4) >= 0 || READ_ONCE(account->overdraw))
		return true;

	udlink_account_uncharge(account, bytes);
	udlink_port_count(account->counters, UDLINK_C_MEMORY_REFUSALS, 1);
	return false;
}

bool udlink_account_take(struct udlink_account *account, size_t bytes)
{
	if (account->spare < bytes) {
		size_t batch = round_up(bytes - account->spare, UDLINK_ACCOUNT_BATCH);
		bool charged = udlink_account_charge(account, batch);

		account->tight = !udlink_account_room(account);
		if (!charged)
			return false;
		account->prepaid += batch;
		account->spare += batch;
	}
	account->spare -= bytes;
	return true;
}

void udlink_account_give(struct udlink_account *account, size_t bytes)
{
	size_t surplus;

	account->spare += bytes;
	if (account->spare < 2 * UDLINK_ACCOUNT_BATCH || account->prepaid == UDLINK_ACCOUNT_FLOOR)
		return;

	surplus = min(account->spare - UDLINK_ACCOUNT_BATCH, account->prepaid - UDLINK_ACCOUNT_FLOOR);
	account->spare -= surplus;
	account->prepaid -= surplus;
	udlink_account_uncharge(account, surplus);
}

/* What the allocator gives when it is asked for @size. */
static size_t udlink_real_size(size_t size)
{
	if (size > UDLINK_KMALLOC_MAX)
		return PAGE_ALIGN(size);
	if (size > 64 && size <= 96)
		return 96;
	if (size > 128 && size <= 192)
		return 192;
	return roundup_pow_of_two(max_t(size_t, size, 8));
}

static void *udlink_account_obtain(struct udlink_account *account, size_t size)
{
	struct mem_cgroup *previous = set_active_memcg(account->memcg);
	void *memory = size > UDLINK_KMALLOC_MAX ? __vmalloc(size, UDLINK_ACCOUNT_GFP) :
						   kvmalloc(size, UDLINK_ACCOUNT_GFP);

	set_active_memcg(previous);
	return memory;
}

void *udlink_account_alloc(struct udlink_account *account, size_t size)
{
	void *memory;

	if (!udlink_account_take(account, udlink_real_size(size)))
		return NULL;
	memory = udlink_account_obtain(account, size);
	if (!memory)
		udlink_account_give(account, udlink_real_size(size));
	else if (account->tally)
		udlink_count(account->tally, UDLINK_C_MSG_ALLOCATIONS);
	return memory;
}

void udlink_account_free(struct udlink_account *account, void *memory, size_t size)
{
	if (!memory)
		return;
	kvfree(memory);
	udlink_account_give(account, udlink_real_size(size));
}

void *udlink_account_alloc_unlocked(struct udlink_account *account, size_t size)
{
	void *memory;

	if (!udlink_account_charge(account, udlink_real_size(size)))
		return NULL;
	memory = udlink_account_obtain(account, size);
	if (!memory)
		udlink_account_uncharge(account, udlink_real_size(size));
	return memory;
}

void udlink_account_free_unlocked(struct udlink_account *account, void *memory, size_t size)
{
	if (!memory)
		return;
	kvfree(memory);
	udlink_account_uncharge(account, udlink_real_size(size));
}

void udlink_account_adopt(struct udlink_account *account, size_t size)
{
	account->prepaid += udlink_real_size(size);
}

void *udlink_account_alloc_past_bound(struct udlink_account *account, size_t size)
{
	udlink_account_add(account, udlink_real_size(size));
	udlink_account_adopt(account, size);
	return udlink_account_obtain(account, size) ?: kmalloc(size, GFP_KERNEL | __GFP_NOFAIL);
}

static struct udlink_user *udlink_user_get(kuid_t uid)
	__must_hold(&udlink_users_lock)
{
	struct udlink_user *user;

	list_for_each_entry(user, &udlink_users, node)
		if (uid_eq(user->uid, uid))
			goto found;

	user = kzalloc(sizeof(*user), GFP_KERNEL);
	if (!user)
		return NULL;
	user->uid = uid;
	list_add(&user->node, &udlink_users);
found:
	user->accounts++;
	return user;
}

int udlink_account_init(struct udlink_account *account, struct udlink_counters __percpu *counters)
{
	*account = (struct udlink_account) { .counters = counters };

	mutex_lock(&udlink_users_lock);
	account->user = udlink_user_get(current_uid());
	mutex_unlock(&udlink_users_lock);
	if (!account->user)
		return -ENOMEM;
	account->memcg = get_mem_cgroup_from_mm(current->mm);

	if (!udlink_account_charge(account, UDLINK_ACCOUNT_FLOOR))
		return -ENOBUFS;
	account->prepaid = UDLINK_ACCOUNT_FLOOR;
	account->spare = UDLINK_ACCOUNT_FLOOR;
	return 0;
}

void udlink_account_destroy(struct udlink_account *account)
{
	struct udlink_user *user = account->user;
	long bytes = atomic_long_read(&account->bytes);

	if (!user)
		return;
	WARN_ONCE(bytes != account->spare, "udlink: %ld bytes leaked\n", bytes - (long)account->spare);
	udlink_account_uncharge(account, bytes);
	mem_cgroup_put(account->memcg);

	mutex_lock(&udlink_users_lock);
	if (!--user->accounts) {
		list_del(&user->node);
		kfree(user);
	}
	mutex_unlock(&udlink_users_lock);
}
