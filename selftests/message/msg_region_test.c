// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A region is the program's memory as it is at the time of each transfer. */
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "party.h"

/* Long enough to go by RC. */
#define LEN	(4 * MIB)

static const size_t lengths[] = { SHORT, SEGMENTED, 100 * KIB, LEN };

static char *map_at(void *where)
{
	char *memory = mmap(where, LEN, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

FIXTURE(region) {
	struct pair pair;
	char *from, *to;
	uint32_t out, in;
};

FIXTURE_SETUP(region)
{
	self->pair = pair_open();
	self->from = memset(map_at(NULL), 1, LEN);
	self->to = memset(map_at(NULL), 2, LEN);
	self->out = MUST(udlink_region_add(self->pair.near.endpoint, self->from, LEN));
	self->in = MUST(udlink_region_add(self->pair.far.endpoint, self->to, LEN));
}

FIXTURE_TEARDOWN(region) {}

/* Returns the receive's status. */
static int move(struct _test_data_region *self, size_t offset, size_t len)
{
	int status;

	RECV(self->pair.far, .buffer = self->to + offset, .len = len, .region = self->in);
	SEND(self->pair.near, .buffer = self->from + offset, .len = len, .region = self->out);
	status = next_recv(self->pair.far).status;
	MUST(next_send(self->pair.near).status);
	return status;
}

static void moves_new_bytes(struct _test_data_region *self, size_t len, uint32_t seed)
{
	pattern_fill(self->from, len, seed);
	MUST(move(self, 0, len));
	if (!pattern_matches(self->to, len, seed))
		FAIL("a message of %zu bytes used old pages", len);
}

TEST_F(region, any_part_carries_messages_and_nothing_outside_does)
{
	struct party near = self->pair.near;

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];

		pattern_fill(self->from + LEN - len - 1, len, way);
		ASSERT_EQ(0, move(self, LEN - len - 1, len));
		EXPECT_TRUE(pattern_matches(self->to + LEN - len - 1, len, way));
	}
	SEND(near, .buffer = self->from + LEN - SEGMENTED + 1, .len = SEGMENTED, .region = self->out);
	EXPECT_EQ(-EFAULT, next_send(near).status);
	EXPECT_EQ(0, udlink_region_remove(near.endpoint, self->out));
	SEND(near, .buffer = self->from, .len = SEGMENTED, .region = self->out);
	EXPECT_EQ(-ENOENT, next_send(near).status);
}

static void drop_pages(char *memory)
{
	MUST(madvise(memory, LEN, MADV_DONTNEED));
}

static void map_anew(char *memory)
{
	MUST(munmap(memory, LEN));
	map_at(memory);
}

static void move_other_pages_in(char *memory)
{
	REQUIRE(mremap(map_at(NULL), LEN, LEN, MREMAP_MAYMOVE | MREMAP_FIXED, memory) == memory);
}

TEST_F(region, follows_its_memory_through_madvise_munmap_and_mremap)
{
	void (*const changes[])(char *memory) = { drop_pages, map_anew, move_other_pages_in };

	for (int i = 0; i < ARRAY_SIZE(changes) * ARRAY_SIZE(lengths); i++) {
		changes[i / ARRAY_SIZE(lengths)](self->from);
		changes[i / ARRAY_SIZE(lengths)](self->to);
		moves_new_bytes(self, lengths[i % ARRAY_SIZE(lengths)], i);
	}
	EXPECT_LT(0, counter(self->pair.far, "rc_read_bytes") +
		     counter(self->pair.far, "local_read_bytes"));
}

TEST_F(region, whose_memory_is_gone_gives_an_error)
{
	MUST(munmap(self->to, LEN));
	for (int i = 0; i < ARRAY_SIZE(lengths); i++)
		EXPECT_EQ(-EFAULT, move(self, 0, lengths[i]));

	MUST(munmap(self->from, LEN));
	for (int i = 1; i < ARRAY_SIZE(lengths); i++) {
		SEND(self->pair.near, .buffer = self->from, .len = lengths[i], .region = self->out);
		EXPECT_EQ(-EFAULT, next_send(self->pair.near).status);
	}
	EXPECT_EQ(-EFAULT, udlink_region_add(self->pair.near.endpoint, self->from, LEN));
}

TEST_F(region, of_read_only_memory_serves_sends_but_no_receives)
{
	pattern_fill(self->from, LEN, 1);
	MUST(mprotect(self->from, LEN, PROT_READ));
	self->out = MUST(udlink_region_add(self->pair.near.endpoint, self->from, LEN));
	ASSERT_EQ(0, move(self, 0, LEN));
	EXPECT_TRUE(pattern_matches(self->to, LEN, 1));

	MUST(mprotect(self->to, LEN, PROT_READ));
	self->in = MUST(udlink_region_add(self->pair.far.endpoint, self->to, LEN));
	for (int i = 0; i < ARRAY_SIZE(lengths); i++)
		EXPECT_EQ(-EFAULT, move(self, 0, lengths[i]));
}

TEST_F(region, pins_nothing_and_takes_no_memlock)
{
	EXPECT_TRUE(EVENTUALLY(!pinned_pages()));
	limit_memlock(0);
	self->pair = pair_open();
	self->out = MUST(udlink_region_add(self->pair.near.endpoint, self->from, LEN));
	self->in = MUST(udlink_region_add(self->pair.far.endpoint, self->to, LEN));
	moves_new_bytes(self, RENDEZVOUS, 1);
	EXPECT_EQ(0, text_field(file_text("/proc/self/status"), "VmPin"));
}

TEST_HARNESS_MAIN
