// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* One-sided accesses. The simulator has their arithmetic, and their order under loss. */
#include <signal.h>
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "party.h"

#define LEN		(8 * MIB)
#define BOTH		(UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE)

#define START(call, party, ...) \
	call((party).endpoint, &(struct udlink_access){ .peer = (party).peer, __VA_ARGS__ })
/* Gives its status. */
#define RUN(call, party, ...) \
	(MUST(START(call, party, __VA_ARGS__)), next_completion((party).endpoint).status)
#define ADD_ONE \
	.data = &(uint64_t){ 1 }, .len = sizeof(uint64_t), .op = UDLINK_ATOMIC_SUM, .type = UDLINK_ATOMIC_U64

static char *map(size_t len)
{
	char *memory = mmap(NULL, len, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

static uint64_t expose(struct party party, void *memory, size_t len, uint32_t rights)
{
	struct udlink_exposure exposure = { (uintptr_t)memory, len, .rights = rights };

	MUST(udlink_expose(party.endpoint, &exposure, sizeof(exposure)));
	return exposure.key;
}

static void put_and_get(struct party party, uint64_t key, uint64_t offset, size_t len)
{
	void *data = payload_new(len, len), *back = buffer_new(len);

	MUST(RUN(udlink_put, party, .data = data, .len = len, .key = key, .offset = offset));
	MUST(RUN(udlink_get, party, .result = back, .len = len, .key = key, .offset = offset));
	REQUIRE(!memcmp(data, back, len));
	buffer_free(back, len);
}

FIXTURE(access) {
	struct party from, to;
	char *memory;
	uint64_t key;
};

FIXTURE_SETUP(access)
{
	struct pair pair = pair_open();

	self->from = pair.near;
	self->to = pair.far;
	self->memory = map(LEN);
	self->key = expose(self->to, self->memory, LEN, BOTH);
}

FIXTURE_TEARDOWN(access) {}

TEST_F(access, of_every_length_moves_just_its_bytes)
{
	for (unsigned int i = 0; i < edge_lengths; i++) {
		size_t len = edge_length[i];

		put_and_get(self->from, self->key, 3, len);
		EXPECT_EQ(0, memcmp(self->memory + 3, payload_new(len, len), len));
		EXPECT_EQ(0, self->memory[2] | self->memory[3 + len]);
	}
	EXPECT_EQ(2 * edge_lengths, counter(self->from, "accesses"));
	EXPECT_TRUE(EVENTUALLY(counter(self->to, "served_bytes") == counter(self->from, "access_bytes")));
	EXPECT_TRUE(stays_quiet(self->to.endpoint));
}

TEST_F(access, that_is_large_goes_by_rc_or_by_one_copy)
{
	char *data = memset(map(LEN), 1, LEN);

	memset(self->memory, 2, LEN);
	MUST(RUN(udlink_put, self->from, .data = data, .len = LEN, .key = self->key));
	MUST(RUN(udlink_get, self->from, .result = data, .len = LEN, .key = self->key));
	EXPECT_EQ(1, data[LEN - 1]);
	EXPECT_LT(0, counter(self->to, "rc_read_bytes") + counter(self->to, "local_read_bytes"));
	EXPECT_LT(0, counter(self->from, "rc_read_bytes") + counter(self->from, "local_read_bytes"));
}

TEST_F(access, atomics_fetch_compare_and_cross_pages)
{
	const double halves[] = { 0.5, 1.5, 2.5 };
	int16_t old[2], operands[] = { -7, -8 }, compare[] = { 0, 1 };
	double sums[3];

	for (uint64_t offset = 4096 - 16; offset < 4096; offset += 5) {
		MUST(madvise(self->memory, LEN, MADV_DONTNEED));
		for (int i = 0; i < 3; i++)
			MUST(RUN(udlink_atomic, self->from, .data = halves, .result = sums, .len = sizeof(sums),
				 .key = self->key, .offset = offset, .op = UDLINK_ATOMIC_SUM,
				 .type = UDLINK_ATOMIC_DOUBLE));
		EXPECT_TRUE(sums[0] == 1 && sums[1] == 3 && sums[2] == 5);
	}

	MUST(RUN(udlink_atomic, self->from, .data = operands, .compare = compare, .len = sizeof(old),
		 .key = self->key, .op = UDLINK_ATOMIC_CSWAP, .type = UDLINK_ATOMIC_S16));
	MUST(RUN(udlink_atomic, self->from, .result = old, .len = sizeof(old), .key = self->key,
		 .op = UDLINK_ATOMIC_READ, .type = UDLINK_ATOMIC_S16));
	EXPECT_TRUE(old[0] == -7 && !old[1]);
}

static void *add_until_told(void *words)
{
	_Atomic uint64_t *word = words;
	uint64_t added = 0;

	for (; !word[1]; added++)
		word[0]++;
	return (void *)added;
}

TEST_F(access, atomics_are_atomic_against_the_targets_own)
{
	_Atomic uint64_t *words = (void *)self->memory;
	pthread_t thread = thread_start(add_until_told, words);
	void *added;

	for (int i = 1; i <= 2000; i++) {
		MUST(START(udlink_atomic, self->from, ADD_ONE, .key = self->key, .flags = UDLINK_SILENT));
		if (!(i % 50))
			ASSERT_EQ(0, drain(self->from));
	}
	words[1] = 1;
	pthread_join(thread, &added);
	EXPECT_EQ((uint64_t)added + 2000, words[0]);
}

TEST_F(access, with_a_wrong_key_range_or_right_fails_and_is_counted)
{
	uint64_t reads = expose(self->to, self->memory, LEN, UDLINK_EXPOSE_READ);
	uint64_t writes = expose(self->to, self->memory, LEN, UDLINK_EXPOSE_WRITE), old;
	struct party from = self->from;

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];
		void *data = payload_new(len, 1);

		EXPECT_EQ(-ENOKEY, RUN(udlink_put, from, .data = data, .len = len, .key = self->key ^ 1));
		EXPECT_EQ(-EACCES, RUN(udlink_put, from, .data = data, .len = len, .key = reads));
		EXPECT_EQ(-EACCES, RUN(udlink_get, from, .result = data, .len = len, .key = writes));
		EXPECT_EQ(-ERANGE, RUN(udlink_put, from, .data = data, .len = len, .key = self->key,
				       .offset = LEN - len + 1));
		EXPECT_EQ(0, memcmp(data, payload_new(len, 1), len));
	}
	EXPECT_EQ(-EACCES, RUN(udlink_atomic, from, ADD_ONE, .key = reads));
	EXPECT_EQ(-EACCES, RUN(udlink_atomic, from, ADD_ONE, .result = &old, .key = writes));

	EXPECT_EQ(4 * WAYS + 2, counter(from, "access_errors"));
	EXPECT_EQ(4 * WAYS + 2, counter(self->to, "refused_accesses"));
	EXPECT_EQ(0, memcmp(self->memory, map(LEN), LEN));
	transfer(from, self->to, SHORT, 1);
}

TEST_F(access, that_makes_no_sense_is_refused_at_home)
{
	struct udlink_exposure again = { .key = self->key, .rights = BOTH }, rightless = {};
	struct party from = self->from;

	EXPECT_EQ(-EINVAL, RUN(udlink_atomic, from, .data = self->memory, .len = 6,
			       .type = UDLINK_ATOMIC_U32));
	EXPECT_EQ(-EINVAL, RUN(udlink_atomic, from, .data = self->memory, .len = 8,
			       .op = UDLINK_ATOMIC_BOR, .type = UDLINK_ATOMIC_DOUBLE));
	EXPECT_EQ(-EMSGSIZE, START(udlink_atomic, from, .data = self->memory, .compare = self->memory,
				   .len = 4096, .op = UDLINK_ATOMIC_CSWAP));
	EXPECT_EQ(-EINVAL, START(udlink_get, from, .len = 8));
	EXPECT_EQ(-EEXIST, udlink_expose(self->to.endpoint, &again, sizeof(again)));
	EXPECT_EQ(-EINVAL, udlink_expose(self->to.endpoint, &rightless, sizeof(rightless)));
	EXPECT_EQ(-ENOENT, udlink_revoke(self->to.endpoint, self->key ^ 1));
	EXPECT_EQ(0, counter(from, "accesses"));
}

TEST_F(access, to_memory_that_is_gone_fails)
{
	struct udlink_exposure all = { 0, UINTPTR_MAX, .rights = BOTH };
	struct party from = self->from;
	char *mine = map(LEN);

	MUST(udlink_expose(self->to.endpoint, &all, sizeof(all)));
	MUST(munmap(self->memory, LEN));
	for (int i = 0; i < 2 * WAYS; i++) {
		uint64_t offset = i % 2 ? (uintptr_t)self->memory : 0xffffffff81000000;
		size_t len = way_length[i / 2];

		EXPECT_EQ(-ECONNABORTED, RUN(udlink_put, from, .data = mine, .len = len, .key = all.key,
					     .offset = offset));
		EXPECT_EQ(-ECONNABORTED, RUN(udlink_get, from, .result = mine, .len = len, .key = all.key,
					     .offset = offset));
		EXPECT_EQ(-ECONNABORTED, RUN(udlink_atomic, from, ADD_ONE, .key = all.key, .offset = offset));
	}
}

TEST_F(access, touches_nothing_after_a_revocation)
{
	char *data = memset(map(LEN), 1, LEN);
	int status;

	MUST(START(udlink_put, self->from, .data = data, .len = LEN, .key = self->key));
	ASSERT_TRUE(EVENTUALLY(*(volatile char *)self->memory));
	MUST(udlink_revoke(self->to.endpoint, self->key));
	memset(self->memory, 0, LEN);
	status = next_completion(self->from.endpoint).status;
	EXPECT_TRUE(!status || status == -ENOKEY);
	EXPECT_EQ(-ENOKEY, RUN(udlink_put, self->from, .data = data, .len = 8, .key = self->key));
	EXPECT_EQ(NULL, memchr(self->memory, 1, LEN));
}

TEST_F(access, is_in_place_before_its_notice_or_a_fenced_message)
{
	struct udlink_completion written;

	MUST(START(udlink_put, self->from, .data = payload_new(MIB, 1), .len = MIB, .key = self->key,
		   .flags = UDLINK_SILENT | UDLINK_SQE_IMM, .imm = 77));
	written = next_of_type(self->to.endpoint, UDLINK_CQE_WRITTEN);
	EXPECT_EQ(0, memcmp(self->memory, payload_new(MIB, 1), MIB));
	EXPECT_TRUE(written.imm == 77 && written.len == MIB && written.tag == self->key && !written.data);
	EXPECT_EQ(self->to.peer, written.source);

	MUST(START(udlink_put, self->from, .data = payload_new(MIB, 2), .len = MIB, .key = self->key,
		   .flags = UDLINK_SILENT));
	start_send(self->from, TINY, 2, UDLINK_SQE_FENCE);
	receive(self->to, TINY, 2);
	EXPECT_EQ(0, memcmp(self->memory, payload_new(MIB, 2), MIB));
}

static void expose_a_gigabyte_and_stop(struct party party)
{
	struct udlink_msg_address parent;
	struct party own;
	uint64_t key;

	MUST(udlink_peer_address(party.endpoint, party.peer, &parent));
	limit_memlock(8 * MIB);
	own = party_to(party_open(FAR), parent);
	configure(own, (struct udlink_msg_config){ .rc_qps = UDLINK_MSG_NO_RC });
	key = expose(own, map(1024 * MIB), 1024 * MIB, BOTH);
	SEND(own, .data = &key, .len = sizeof(key));
	raise(SIGSTOP);
}

TEST(a_stopped_target_without_rights_or_rc_serves_a_gigabyte)
{
	struct party party = party_open(NEAR);
	struct child child = child_party(party, expose_a_gigabyte_and_stop);
	uint64_t key, old = 1;

	RECV(anyone(party), .buffer = &key, .len = sizeof(key));
	party.peer = next_recv(party).source;
	wait_until_stopped(child.pid);
	for (int way = 0; way < WAYS; way++)
		put_and_get(party, key, 1023 * MIB, way_length[way]);
	EXPECT_EQ(0, RUN(udlink_atomic, party, ADD_ONE, .result = &old, .key = key));
	EXPECT_EQ(0, old);
	EXPECT_EQ('T', task_state(child.pid));

	child_kill(child.pid);
	EXPECT_EQ(-ECONNRESET, RUN(udlink_get, party, .result = &old, .len = sizeof(old), .key = key));
}

TEST_HARNESS_MAIN
