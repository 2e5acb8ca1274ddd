// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The bounds on an endpoint's and a user's kernel memory, and who waits at them. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "party.h"

#define LEN		UDLINK_INJECT_MAX
#define BOUND		(12 * (long)MIB)
/* What a peer may always have queued, at either end. */
#define RESERVE		32
#define STEP		1024
#define STALL_MS	2000

/* Injects a series until the call says to wait, and returns its length. */
static uint64_t fill(struct party party)
{
	static char payload[LEN];

	for (uint64_t tag = 0;; tag++) {
		int result;

		/* Only the start is checked, as a pattern for each would take long. */
		memcpy(payload, &tag, sizeof(tag));
		result = SUBMIT(udlink_msg_inject, party, .data = payload, .len = LEN, .tag = tag,
				.flags = tag % 8 ? UDLINK_MORE : 0);
		if (result == -EAGAIN)
			return tag;
		MUST(result);
	}
}

static void empty(struct party party, uint64_t count)
{
	static uint64_t buffer[LEN / sizeof(uint64_t)];

	for (uint64_t tag = 0; tag < count; tag++) {
		struct udlink_completion received;

		RECV(party, .buffer = buffer, .len = LEN, .ignore = ALL_BITS);
		received = next_recv(party);
		REQUIRE(!received.status && received.tag == tag && buffer[0] == tag);
	}
}

/* It keeps no payload that it has not asked for. */
static struct party receiver_open(void)
{
	struct party party = party_open(FAR);

	configure(party, (struct udlink_msg_config){ .unexpected_bytes = 1 });
	return party;
}

FIXTURE(bound) {
	struct party far;
};

FIXTURE_SETUP(bound)
{
	module_reload("");
	self->far = receiver_open();
}

FIXTURE_TEARDOWN(bound) {}

TEST_F(bound, of_an_endpoint_makes_its_sender_wait_and_loses_nothing)
{
	struct party near, other = party_open(FAR);
	uint64_t count;
	long before;

	memory_bound_set("endpoint", BOUND / MIB);
	enter_own_cgroup();
	near = party_to(party_open(NEAR), address_of(self->far));
	before = own_kernel_bytes();
	count = fill(near);
	EXPECT_LT(BOUND / 4, count * LEN);
	EXPECT_GT(BOUND, own_kernel_bytes() - before);
	EXPECT_LT(0, counter(near, "memory_waits"));

	/* The backlog for one peer is not another's trouble, in either direction. */
	other = party_to(other, address_of(near));
	inject_series(party_to(near, address_of(other)), LEN, 0, RESERVE);
	receive_series(other, LEN, 0, RESERVE);
	transfer(other, anyone(near), RENDEZVOUS, 1);

	empty(self->far, count);
	EXPECT_EQ(0, drain(near));
	EXPECT_LT(count / 2, fill(near));
}

static struct udlink_msg_address sink;
static _Atomic uint64_t *accepted;

static void fill_as_nobody(void *unused)
{
	become_nobody();
	*accepted = fill(party_to(party_open(NEAR), sink));
}

/* What a process of the user without rights leaves behind. */
static uint64_t fill_and_exit(struct party receiver)
{
	accepted = accepted ?: shared_alloc(sizeof(*accepted));
	sink = address_of(receiver);
	REQUIRE(child_passed(child_start(fill_as_nobody, NULL)));
	return *accepted;
}

TEST_F(bound, of_a_user_covers_all_their_endpoints_even_lingering_ones)
{
	struct party second = receiver_open();
	uint64_t first;

	memory_bound_set("user", 2 * BOUND / MIB);
	first = fill_and_exit(self->far);
	EXPECT_GT(2 * BOUND, first * LEN);
	EXPECT_LT(BOUND / 2, first * LEN);
	EXPECT_GT(first / 4, fill_and_exit(second));
	EXPECT_EQ(2, lingering(NEAR));

	/* Another user has their own. */
	EXPECT_LT(first / 4, fill(party_to(party_open(NEAR), address_of(second))));

	udlink_close(self->far.endpoint);
	ASSERT_TRUE(EVENTUALLY(lingering(NEAR) == 1));
	EXPECT_LT(first / 2, fill_and_exit(second));
}

/* Whether it gets so many unexpected messages before they stop coming. */
static bool comes_to_hold(struct party party, long count)
{
	int64_t moved = now_ms();

	for (long held = 0; held < count; sleep_ms(5)) {
		long now = counter(party, "unexpected_messages");

		if (now != held)
			moved = now_ms();
		else if (now_ms() - moved > STALL_MS)
			return false;
		held = now;
	}
	return true;
}

TEST_F(bound, of_a_receiver_stops_the_sender_that_filled_it_and_nothing_else)
{
	const uint64_t big = ALL_BITS, late = big - 1;
	struct party near = party_open(NEAR), other = party_open(NEAR), far;
	struct udlink_completion done;
	uint64_t total = 0;
	long before;

	memory_bound_set("endpoint", BOUND / MIB);
	enter_own_cgroup();
	far = party_to(party_open(FAR), address_of(near));
	near = party_to(near, address_of(far));
	other = party_to(other, address_of(far));
	before = own_kernel_bytes();

	start_send(near, RENDEZVOUS, big, 0);
	do {
		ASSERT_GT(BOUND / 64, total);
		flood(near, total, total + STEP, 0);
		total += STEP;
	} while (comes_to_hold(far, total + 1));
	start_send(near, TINY, late, UDLINK_SQE_ACKED);
	EXPECT_LT(BOUND / 4096, total);
	EXPECT_GT(BOUND, own_kernel_bytes() - before);
	EXPECT_LT(0, counter(near, "credit_waits"));

	inject_series(other, SHORT, 0, 10 * RESERVE);
	receive_series(party_to(far, address_of(other)), SHORT, 0, 10 * RESERVE);

	/* The blocked side still grants, acknowledges and serves a grant. */
	transfer(far, near, RENDEZVOUS, 1);
	receive(far, RENDEZVOUS, big);
	EXPECT_EQ(big, next_send(near).user_data);

	/* A send that has not left can be taken back. */
	MUST(udlink_cancel(near.endpoint, late, UDLINK_SILENT, 0));
	done = next_send(near);
	EXPECT_EQ(late, done.user_data);
	EXPECT_EQ(-ECANCELED, done.status);

	for (uint64_t first = 0; first < total; first += STEP)
		take_in_reverse(far, first, first + STEP);
	EXPECT_EQ(-ENOMSG, PROBE(far, .ignore = ALL_BITS).status);
}

static long memory_kib(const char *name)
{
	return text_field(file_text("/proc/meminfo"), name);
}

/* The largest process, and so the OOM killer's choice. */
static void hold_memory(void *unused)
{
	REQUIRE(mmap(NULL, memory_kib("MemTotal") * KIB / 8, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
	raise(SIGSTOP);
}

TEST_F(bound, by_default_a_user_who_takes_all_leaves_the_node_most_of_its_memory)
{
	pid_t bystander = child_start(hold_memory, NULL);
	long before;

	wait_until_stopped(bystander);
	before = memory_kib("MemAvailable");
	for (int senders = 0; fill_and_exit(self->far) > 8 * RESERVE; senders++)
		ASSERT_GT(64, senders);
	EXPECT_GT(memory_kib("MemTotal") / 3, before - memory_kib("MemAvailable"));
	EXPECT_EQ(0, text_field(file_text("/proc/vmstat"), "oom_kill"));
	child_kill(bystander);
}

TEST_HARNESS_MAIN
