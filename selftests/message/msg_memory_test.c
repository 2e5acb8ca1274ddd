// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What buffers may be, and what a slow, bad or stopped process does to others. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "party.h"

#define PAGE		(4 * KIB)
#define MEMLOCK		(8 * MIB)
#define STOPPED_LEN	(64 * MIB)

static char *map(size_t len, int protection, int flags, int fd)
{
	char *memory = mmap(NULL, len, protection, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

static char *map_private(size_t len)
{
	return map(len, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
}

static void copy(struct pair pair, void *from, void *to, size_t len)
{
	RECV(pair.far, .buffer = to, .len = len);
	SEND(pair.near, .buffer = from, .len = len);
	MUST(next_recv(pair.far).status);
	MUST(next_send(pair.near).status);
	REQUIRE(!memcmp(from, to, len));
}

TEST(any_memory_will_do)
{
	static char data[RENDEZVOUS + 1];
	char stack[RENDEZVOUS + 3];
	struct pair pair = pair_open();
	int file = MUST(open("/tmp", O_TMPFILE | O_RDWR, 0600));
	char *shared, *read_only, *private;

	MUST(ftruncate(file, RENDEZVOUS));
	shared = map(RENDEZVOUS, PROT_READ | PROT_WRITE, MAP_SHARED, file);
	read_only = map(RENDEZVOUS, PROT_READ, MAP_SHARED, file);
	private = map(RENDEZVOUS, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);

	for (int way = 0; way < WAYS; way++) {
		size_t len = way_length[way];

		pattern_fill(data + 1, len, way);
		copy(pair, data + 1, stack + 3, len);
		copy(pair, stack + 3, shared, len);
		copy(pair, read_only, map_private(len), len);
		/* Untouched pages, into pages that must be copied on write. */
		copy(pair, map_private(len), private, len);
		EXPECT_TRUE(pattern_matches(shared, len, way));
	}
}

static void exit_when_told(void *arg)
{
	char byte;

	MUST(read(*(int *)arg, &byte, 1));
}

TEST(a_fork_does_not_take_a_posted_buffer_away)
{
	struct pair pair = pair_open();
	char *buffer = map_private(RENDEZVOUS);
	int go[2];
	pid_t child;

	memset(buffer, 1, RENDEZVOUS);
	RECV(pair.far, .buffer = buffer, .len = RENDEZVOUS, .tag = 1);
	MUST(pipe(go));
	child = child_start(exit_when_told, &go[0]);
	start_send(pair.near, RENDEZVOUS, 1, 0);
	ASSERT_EQ(0, next_recv(pair.far).status);
	EXPECT_TRUE(pattern_matches(buffer, RENDEZVOUS, 1));
	MUST(write(go[1], "", 1));
	EXPECT_TRUE(child_passed(child));
}

/* Memory whose last page cannot be touched. */
static char *map_with_hole(size_t len)
{
	char *memory = map_private(len);

	MUST(mprotect(memory + len - PAGE, PAGE, PROT_NONE));
	return memory;
}

TEST(a_bad_receive_buffer_fails_only_that_receive)
{
	struct pair pair = pair_open();

	for (size_t len = SEGMENTED; len <= 4 * MIB; len *= 16) {
		void *buffers[] = { map_with_hole(len), map(len, PROT_READ, MAP_PRIVATE, -1) };

		for (int i = 0; i < ARRAY_SIZE(buffers); i++) {
			RECV(pair.far, .buffer = buffers[i], .len = len, .tag = 1);
			start_send(pair.near, len, 1, 0);
			EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
			EXPECT_EQ(0, next_send(pair.near).status);
			transfer(pair.near, pair.far, SEGMENTED, 2);
		}
	}
}

TEST(a_bad_short_receive_buffer_is_an_error_and_no_signal)
{
	const size_t lengths[] = { 2, TINY, SHORT, UDLINK_INJECT_MAX };
	char *hole = map_with_hole(2 * PAGE) + PAGE;
	void *buffers[] = { (void *)PAGE, hole, hole - 1, map(PAGE, PROT_READ, MAP_PRIVATE, -1) };
	struct pair pair = pair_open();

	for (int i = 0; i < ARRAY_SIZE(lengths) * ARRAY_SIZE(buffers); i++) {
		size_t len = lengths[i % ARRAY_SIZE(lengths)];
		void *buffer = buffers[i / ARRAY_SIZE(lengths)];

		RECV(pair.far, .buffer = buffer, .len = len, .tag = 1);
		start_send(pair.near, len, 1, UDLINK_SILENT);
		EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
	}
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		start_send(pair.near, lengths[i], 2, UDLINK_SILENT);
		PROBE_FINDS(pair.far, .tag = 2);
		RECV(pair.far, .buffer = hole, .len = lengths[i], .tag = 2);
		EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
	}
	transfer(pair.near, pair.far, SHORT, 3);
}

TEST(a_bad_send_buffer_fails_only_that_message)
{
	struct pair pair = pair_open();

	SEND(pair.near, .buffer = (void *)-MIB, .len = RENDEZVOUS, .tag = 1);
	EXPECT_EQ(-EFAULT, next_send(pair.near).status);
	SEND(pair.near, .buffer = map_with_hole(SEGMENTED), .len = SEGMENTED, .tag = 1);
	EXPECT_EQ(-EFAULT, next_send(pair.near).status);
	transfer(pair.near, pair.far, SEGMENTED, 2);

	/* This one has matched by the time that the hole is found. */
	post_recv(pair.far, 4 * MIB, 3);
	SEND(pair.near, .buffer = map_with_hole(4 * MIB), .len = 4 * MIB, .tag = 3);
	EXPECT_EQ(-EFAULT, next_send(pair.near).status);
	EXPECT_EQ(-ECONNABORTED, next_recv(pair.far).status);
	transfer(pair.near, pair.far, RENDEZVOUS, 4);
}

/* Memory whose pages come only when the test says so. */
struct slow_memory {
	char *memory;
	int fd;
};

static struct slow_memory slow_memory_new(void)
{
	struct slow_memory slow = { map_private(RENDEZVOUS), MUST(syscall(SYS_userfaultfd, 0)) };
	struct uffdio_register range = {
		.range = { (uintptr_t)slow.memory, RENDEZVOUS },
		.mode = UFFDIO_REGISTER_MODE_MISSING,
	};

	MUST(ioctl(slow.fd, UFFDIO_API, &(struct uffdio_api){ .api = UFFD_API }));
	MUST(ioctl(slow.fd, UFFDIO_REGISTER, &range));
	return slow;
}

static void slow_memory_await_fault(struct slow_memory slow)
{
	struct uffd_msg fault;

	MUST(read(slow.fd, &fault, sizeof(fault)));
	REQUIRE(fault.event == UFFD_EVENT_PAGEFAULT);
}

static void slow_memory_supply(struct slow_memory slow, uint64_t tag)
{
	struct uffdio_copy pages = {
		.dst = (uintptr_t)slow.memory,
		.src = (uintptr_t)map_private(RENDEZVOUS),
		.len = RENDEZVOUS,
	};

	pattern_fill((void *)pages.src, RENDEZVOUS, tag);
	MUST(ioctl(slow.fd, UFFDIO_COPY, &pages));
}

TEST(a_short_message_waits_for_its_page_and_holds_up_no_other)
{
	struct slow_memory slow = slow_memory_new();
	struct pair pair = pair_open();

	RECV(pair.far, .buffer = slow.memory, .len = SHORT, .tag = 1);
	start_send(pair.near, SHORT, 1, UDLINK_SQE_DELIVERED);
	slow_memory_await_fault(slow);
	transfer(pair.near, pair.far, SHORT, 2);
	EXPECT_TRUE(stays_quiet(pair.near.endpoint));

	slow_memory_supply(slow, 0);
	EXPECT_EQ(0, next_recv(pair.far).status);
	EXPECT_EQ(0, next_send(pair.near).status);
	EXPECT_TRUE(pattern_matches(slow.memory, SHORT, 1));
}

static void receive_slowly(struct party party)
{
	struct slow_memory slow = slow_memory_new();

	RECV(party, .buffer = slow.memory, .len = RENDEZVOUS, .tag = 1);
	slow_memory_await_fault(slow);
	raise(SIGSTOP);
	slow_memory_supply(slow, 0);
	MUST(next_recv(party).status);
	REQUIRE(pattern_matches(slow.memory, RENDEZVOUS, 1));
}

static void send_slowly(struct party party)
{
	struct slow_memory slow = slow_memory_new();

	SEND(party, .buffer = slow.memory, .len = RENDEZVOUS, .tag = 1);
	slow_memory_await_fault(slow);
	raise(SIGSTOP);
	slow_memory_supply(slow, 1);
	MUST(next_send(party).status);
}

/* Traffic flows on both ports, also to the stalled process's own peer, for past its timeout. */
static void others_go_on(struct party near)
{
	struct party far = party_to(party_open(FAR), address_of(near));
	int64_t end = now_ms() + 3 * SHORT_TIMEOUT_MS / 2;

	near = party_to(near, address_of(far));
	do {
		transfer(near, far, RENDEZVOUS, 2);
		transfer(far, near, RENDEZVOUS, 3);
	} while (now_ms() < end);
}

static struct party impatient_party(void)
{
	struct party party = party_open(NEAR);

	set_peer_timeout(party, SHORT_TIMEOUT_MS);
	return party;
}

TEST(a_stalled_page_of_a_receiver_stalls_nobody_else)
{
	struct party near = impatient_party();
	struct child child = child_party(near, receive_slowly);

	near = party_to(near, child.address);
	start_send(near, RENDEZVOUS, 1, 0);
	wait_until_stopped(child.pid);
	others_go_on(near);

	MUST(kill(child.pid, SIGCONT));
	EXPECT_EQ(0, next_send(near).status);
	EXPECT_TRUE(child_passed(child.pid));
}

TEST(a_stalled_page_of_a_sender_stalls_nobody_else)
{
	struct party near = impatient_party();
	struct child child = child_party(near, send_slowly);
	struct udlink_completion received;

	near = party_to(near, child.address);
	post_recv(near, RENDEZVOUS, 1);
	wait_until_stopped(child.pid);
	others_go_on(near);

	MUST(kill(child.pid, SIGCONT));
	received = next_recv(near);
	check_received(&received, RENDEZVOUS, 1);
	EXPECT_TRUE(child_passed(child.pid));
}

TEST(a_process_with_a_stalled_page_can_be_killed)
{
	struct party near = party_open(NEAR);
	struct child child = child_party(near, receive_slowly);

	near = party_to(near, child.address);
	start_send(near, RENDEZVOUS, 1, 0);
	wait_until_stopped(child.pid);
	MUST(kill(child.pid, SIGKILL));
	EXPECT_FALSE(child_passed(child.pid));
	EXPECT_EQ(-ECONNRESET, next_send(near).status);
}

static char *stopped_buffer;

static void receive_while_stopped(struct party party)
{
	struct udlink_completion received;

	RECV(party, .buffer = stopped_buffer, .len = STOPPED_LEN, .tag = 1);
	raise(SIGSTOP);
	await_round_end(party);
	REQUIRE(udlink_poll(party.endpoint, &received, 1) == 1);
	REQUIRE(!received.status && received.len == STOPPED_LEN);
}

TEST(a_stopped_process_without_rights_receives_64_mib)
{
	struct child child;
	struct party near;

	limit_memlock(MEMLOCK);
	near = party_open(NEAR);
	/* Shared only so that the parent can look while the child is stopped. */
	stopped_buffer = shared_alloc(STOPPED_LEN);
	child = child_party(near, receive_while_stopped);
	wait_until_stopped(child.pid);

	near = party_to(near, child.address);
	start_send(near, STOPPED_LEN, 1, UDLINK_SQE_ACKED);
	ASSERT_EQ(0, next_send(near).status);
	EXPECT_TRUE(pattern_matches(stopped_buffer, STOPPED_LEN, 1));
	EXPECT_EQ('T', task_state(child.pid));

	MUST(kill(child.pid, SIGCONT));
	EXPECT_TRUE(child_passed(child.pid));
}

TEST_HARNESS_MAIN
