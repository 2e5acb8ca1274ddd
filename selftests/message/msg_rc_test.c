// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Large messages by RDMA READ, on soft-RoCE: what goes that way, at whose cost, and what stays. */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kselftest_harness.h"
#include "party.h"

#define SHORTEST	(128 * KIB)
/* Worth an RC channel by itself. */
#define LONG		(4 * MIB)
#define MEMLOCK		(8 * MIB)
#define STOPPED_LEN	(64 * MIB)
/* A QP and three memory regions. */
#define CHANNEL_OBJECTS	4
#define CGROUP		"/sys/fs/cgroup/%s/"

/* Returns how much of the message came by RDMA READ. */
static long fetched(struct party from, struct party to, size_t len)
{
	long before = counter(to, "rc_read_bytes");

	transfer(from, to, len, len);
	return counter(to, "rc_read_bytes") - before;
}

static struct pair pair_with_channel(void)
{
	struct pair pair = pair_open();

	REQUIRE(fetched(pair.near, pair.far, LONG) == LONG);
	return pair;
}

/* What ib_core says, whatever udlink's own counters do. */
static long in_use(const char *kind)
{
	REQUIRE(!shell("rdma resource show rxe0 >/run/resources"));
	return text_field(file_text("/run/resources"), kind);
}

TEST(many_large_messages_get_a_channel_and_shorter_ones_never_take_it)
{
	struct pair pair = pair_open();

	for (int i = 0; i < 3; i++)
		transfer(pair.near, pair.far, MIB, 1);
	EXPECT_EQ(0, counter(pair.far, "rc_qps"));
	transfer(pair.near, pair.far, MIB, 1);
	ASSERT_TRUE(EVENTUALLY(counter(pair.far, "rc_connects") == 1));

	EXPECT_EQ(0, fetched(pair.near, pair.far, SHORTEST - 1));
	EXPECT_EQ(SHORTEST, fetched(pair.near, pair.far, SHORTEST));
	EXPECT_EQ(SHORTEST, counter(pair.near, "rc_exposed_bytes"));
	EXPECT_EQ(4, counter(pair.far, "rc_fallbacks"));
	EXPECT_TRUE(EVENTUALLY(!pinned_pages()));
}

TEST(any_length_and_alignment_will_do_in_order_and_both_ways)
{
	static const size_t lengths[] = { MIB - 1, MIB, MIB + 1, 2 * MIB + 4097 };
	struct pair pair = pair_with_channel();
	struct udlink_completion received;

	for (int i = 0; i < ARRAY_SIZE(lengths); i++)
		EXPECT_EQ(lengths[i], fetched(pair.near, pair.far, lengths[i]));

	post_recv(pair.far, MIB + 3, 1);
	start_send(pair.near, 2 * MIB, 1, UDLINK_SQE_SYNC);
	received = next_recv(pair.far);
	EXPECT_EQ(-EMSGSIZE, received.status);
	EXPECT_TRUE(pattern_matches(received.data, MIB + 3, 1));
	buffer_free((void *)received.data, MIB + 3);
	EXPECT_EQ(0, next_send(pair.near).status);

	EXPECT_EQ(LONG, fetched(pair.far, pair.near, LONG));
	stream_between(pair, 2 * edge_lengths);
	EXPECT_EQ(0, counter(pair.near, "rc_fallbacks") + counter(pair.far, "rc_fallbacks"));
	pair.near = party_to(pair.near, address_of(pair.near));
	SEND(pair.near, .buffer = payload_new(LONG, 2), .len = LONG, .tag = 2);
	receive(pair.near, LONG, 2);
	EXPECT_EQ(4, counter(pair.near, "rc_qps"));
}

TEST(a_channel_outlasts_its_receive_queue)
{
	struct pair pair = pair_with_channel();

	for (int i = 0; i < 32; i++)
		ASSERT_EQ(SHORTEST, fetched(pair.near, pair.far, SHORTEST));
	EXPECT_EQ(1, counter(pair.far, "rc_connects"));
}

static size_t stopped_len;

static void receive_while_stopped(struct party party)
{
	struct udlink_completion received;

	post_recv(party, stopped_len, 1);
	raise(SIGSTOP);
	await_round_end(party);
	REQUIRE(udlink_poll(party.endpoint, &received, 1) == 1);
	check_received(&received, stopped_len, 1);
}

/* Returns how much came by RDMA READ. The child is left stopped. */
static long send_to_stopped(struct party near, struct child *child, size_t len)
{
	struct test_port port = port_find(FAR);
	long before = port_counter(&port, "rc_read_bytes");
	struct udlink_completion sent;

	stopped_len = len;
	*child = child_party(near, receive_while_stopped);
	wait_until_stopped(child->pid);
	start_send(party_to(near, child->address), len, 1, 0);
	/* On the debug kernel this can outlast the usual deadline. */
	REQUIRE(udlink_wait(near.endpoint, &sent, 1, -1) == 1);
	MUST(sent.status);
	return port_counter(&port, "rc_read_bytes") - before;
}

static bool passes_once_continued(struct child child)
{
	MUST(kill(child.pid, SIGCONT));
	return child_passed(child.pid);
}

FIXTURE(slow) {};
FIXTURE_SETUP(slow) {}
FIXTURE_TEARDOWN(slow) {}

TEST_F_TIMEOUT(slow, rc_carries_64_mib_to_a_stopped_process_with_8_mib_of_memlock, 300)
{
	struct child child;

	limit_memlock(MEMLOCK);
	EXPECT_EQ(STOPPED_LEN, send_to_stopped(party_open(NEAR), &child, STOPPED_LEN));
	EXPECT_TRUE(passes_once_continued(child));
}

TEST(past_the_memlock_limit_of_either_end_the_message_goes_over_ud)
{
	struct party free = party_open(NEAR), bound;

	limit_memlock(64 * KIB);
	bound = party_to(party_open(FAR), address_of(free));
	free = party_to(free, address_of(bound));
	EXPECT_EQ(0, fetched(free, bound, LONG));
	EXPECT_EQ(1, counter(bound, "rc_pin_failures"));
	EXPECT_EQ(1, counter(bound, "rc_fallbacks"));
	EXPECT_EQ(0, fetched(bound, free, LONG));
	EXPECT_LT(1, counter(bound, "rc_pin_failures"));
	EXPECT_EQ(1, counter(free, "rc_fallbacks"));
	EXPECT_TRUE(EVENTUALLY(!pinned_pages()));
}

TEST(pins_give_way_to_the_programs_own)
{
	struct ibv_pd *pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
	void *own = aligned_alloc(4 * KIB, MEMLOCK);
	struct udlink_completion received;
	struct ibv_mr *mr;
	struct pair pair;

	limit_memlock(MEMLOCK);
	pair = pair_with_channel();
	post_recv(pair.far, 2 * LONG, 1);
	start_send(pair.near, 2 * LONG, 1, 0);
	ASSERT_TRUE(EVENTUALLY(counter(pair.near, "rc_exposed_bytes") > LONG));
	mr = ibv_reg_mr(pd, own, MEMLOCK, IBV_ACCESS_LOCAL_WRITE);
	ASSERT_NE(NULL, mr);
	received = next_recv(pair.far);
	check_received(&received, 2 * LONG, 1);
	EXPECT_EQ(0, next_send(pair.near).status);

	EXPECT_EQ(0, fetched(pair.near, pair.far, SHORTEST));
	ASSERT_EQ(0, ibv_dereg_mr(mr));
	EXPECT_EQ(SHORTEST, fetched(pair.near, pair.far, SHORTEST));
}

TEST(from_a_page_that_is_not_there_on_the_message_goes_over_ud)
{
	char *from = mmap(NULL, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct pair pair = pair_with_channel();
	char *to = payload_new(LONG, 2);

	pattern_fill(from, LONG, 1);
	MUST(madvise(from + 2 * MIB + 8 * KIB, 4 * KIB, MADV_DONTNEED));
	RECV(pair.far, .buffer = to, .len = LONG);
	SEND(pair.near, .buffer = from, .len = LONG);
	EXPECT_EQ(0, next_recv(pair.far).status);
	EXPECT_EQ(0, next_send(pair.near).status);
	EXPECT_EQ(0, memcmp(from, to, LONG));
	EXPECT_LE(LONG + 2 * MIB - 4 * KIB, counter(pair.far, "rc_read_bytes"));
	EXPECT_GT(LONG, counter(pair.far, "rx_bytes"));
	EXPECT_EQ(1, counter(pair.far, "rc_fallbacks"));

	MUST(mprotect(from + 3 * MIB, 4 * KIB, PROT_NONE));
	RECV(pair.far, .buffer = to, .len = LONG);
	SEND(pair.near, .buffer = from, .len = LONG);
	EXPECT_EQ(-EFAULT, next_send(pair.near).status);
	EXPECT_EQ(-ECONNABORTED, next_recv(pair.far).status);

	RECV(pair.far, .buffer = from, .len = LONG);
	SEND(pair.near, .buffer = to, .len = LONG);
	EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
	EXPECT_EQ(0, next_send(pair.near).status);
	EXPECT_TRUE(EVENTUALLY(!pinned_pages()));
}

TEST(a_program_or_its_environment_turns_rc_off)
{
	struct udlink_msg_config too_many = { .rc_qps = UDLINK_MSG_MAX_RC_QPS + 1 };
	struct pair pair = pair_with_channel();

	EXPECT_EQ(-EINVAL, udlink_msg_configure(pair.near.endpoint, &too_many, sizeof(too_many)));
	configure(pair.near, (struct udlink_msg_config){ .rc_qps = UDLINK_MSG_NO_RC });
	EXPECT_EQ(0, counter(pair.near, "rc_qps"));
	EXPECT_EQ(0, fetched(pair.near, pair.far, LONG));
	EXPECT_EQ(0, counter(pair.far, "rc_qps"));

	EXPECT_EQ(16, configure(pair.far, (struct udlink_msg_config){}).rc_qps);
	setenv("UDLINK_RC_QPS", "3", 1);
	EXPECT_EQ(3, configure(party_open(NEAR), (struct udlink_msg_config){}).rc_qps);
	setenv("UDLINK_RC_QPS", "0", 1);
	EXPECT_EQ(UDLINK_MSG_NO_RC, configure(party_open(NEAR), (struct udlink_msg_config){}).rc_qps);
	setenv("UDLINK_RC_QPS", "257", 1);
	EXPECT_EQ(-EINVAL, udlink_open(UDLINK_SERVICE_MESSAGE, NULL, &pair.near.endpoint));
}

TEST(the_least_recently_used_qp_is_closed_first)
{
	struct party hub = party_open(NEAR), peers[3];

	configure(hub, (struct udlink_msg_config){ .rc_qps = 2 });
	for (int i = 0; i < ARRAY_SIZE(peers); i++)
		peers[i] = party_to(party_open(FAR), address_of(hub));
	ASSERT_EQ(LONG, fetched(peers[0], hub, LONG));
	ASSERT_EQ(LONG, fetched(peers[1], hub, LONG));
	ASSERT_EQ(SHORTEST, fetched(peers[0], hub, SHORTEST));
	/* A channel is safe for 100 ms after its last use. */
	sleep_ms(150);
	/* Where its successor must be paid for in advance. */
	cgroup_enter("evicting");
	EXPECT_EQ(LONG, fetched(peers[2], hub, LONG));
	EXPECT_EQ(1, counter(hub, "rc_evictions"));
	EXPECT_TRUE(EVENTUALLY(!counter(peers[1], "rc_qps")));
	EXPECT_EQ(1, counter(peers[0], "rc_qps"));
}

TEST_F_TIMEOUT(slow, twenty_peers_with_a_cap_of_four_all_finish, 300)
{
	char *payload = payload_new(LONG, 1);
	struct party hub = party_open(NEAR), peers[20];
	struct udlink_completion received;

	configure(hub, (struct udlink_msg_config){ .rc_qps = 4 });
	for (int i = 0; i < ARRAY_SIZE(peers); i++) {
		peers[i] = party_to(party_open(FAR), address_of(hub));
		SEND(peers[i], .buffer = payload, .len = LONG, .tag = 1);
	}
	/* Six at a time are too many for the cap, so the later ones need the earlier's QPs. */
	for (int i = 0; i < 6; i++)
		RECV(hub, .buffer = buffer_new(LONG), .len = LONG, .tag = 1);
	for (int i = 0; i < ARRAY_SIZE(peers); i++) {
		received = next_recv(hub);
		ASSERT_EQ(0, received.status);
		ASSERT_EQ(0, memcmp(received.data, payload, LONG));
		EXPECT_GE(4, counter(hub, "rc_qps"));
		memset((void *)received.data, 0, LONG);
		if (i + 6 < ARRAY_SIZE(peers))
			RECV(hub, .buffer = (void *)received.data, .len = LONG, .tag = 1);
	}
	for (int i = 0; i < ARRAY_SIZE(peers); i++)
		EXPECT_EQ(0, next_send(peers[i]).status);
	EXPECT_LE(4 * LONG, counter(hub, "rc_read_bytes"));
}

static long rdma_objects(const char *cgroup)
{
	return text_field(file_text(CGROUP "rdma.current", cgroup), "hca_object");
}

/* The receiver is stopped, so no thread of its cgroup opens the channel. */
TEST(qps_and_regions_count_against_the_rdma_cgroup)
{
	struct party near = party_open(NEAR);
	struct child first, second;

	cgroup_enter("channels");
	MUST(file_write("rxe0 hca_object=10", CGROUP "rdma.max", "channels"));
	EXPECT_EQ(LONG, send_to_stopped(near, &first, LONG));
	/* The sender has moved here too, with its channel, and the receiver has a UD QP. */
	EXPECT_EQ(2 * CHANNEL_OBJECTS + 1, rdma_objects("channels"));
	EXPECT_EQ(0, send_to_stopped(near, &second, LONG));
	EXPECT_TRUE(passes_once_continued(first));
	EXPECT_TRUE(passes_once_continued(second));
	EXPECT_TRUE(EVENTUALLY(!rdma_objects("channels")));
}

/* Far more than can move before the kill. */
static void send_for_long(struct party party)
{
	char *payload = payload_new(LONG, 1);

	for (int i = 0; i < 1000; i++)
		SEND(party, .buffer = payload, .len = LONG, .tag = 1, .flags = UDLINK_MORE);
	MUST(udlink_flush(party.endpoint));
}

static void receive_for_long(struct party party)
{
	char *buffer = payload_new(LONG, 2);

	for (int i = 0; i < 1000; i++)
		RECV(party, .buffer = buffer, .len = LONG, .tag = 1, .flags = UDLINK_MORE);
	MUST(udlink_flush(party.endpoint));
}

static void send_until_killed(struct party party)
{
	send_for_long(party);
	pause();
}

static void receive_until_killed(struct party party)
{
	receive_for_long(party);
	pause();
}

/* Every one of the thousand completes, and the last do so with this error. */
static void all_end_with(struct party party, int error)
{
	int failed = 0;

	for (int i = 0; i < 1000; i++) {
		int status = next_completion(party.endpoint).status;

		if (status && status != error)
			FAIL("status %d, not %d", status, error);
		failed += !!status;
	}
	REQUIRE(failed);
}

static bool only_ud_is_left(struct test_port *port, long endpoints)
{
	return port_counter(port, "endpoints") == endpoints && !port_counter(port, "rc_qps");
}

TEST(killing_either_side_in_a_transfer_leaves_no_pinned_page_mr_or_qp)
{
	static const char *const kinds[] = { "pd", "cq", "qp", "mr", "srq" };
	struct test_port port = port_find(NEAR);
	struct party near = party_open(NEAR);
	long before[ARRAY_SIZE(kinds)], moved;

	ASSERT_TRUE(EVENTUALLY(only_ud_is_left(&port, 1)));
	for (int i = 0; i < ARRAY_SIZE(kinds); i++)
		before[i] = MUST(in_use(kinds[i]));

	for (int sends = 0; sends < 2; sends++) {
		struct child child = child_party(near, sends ? receive_until_killed :
							       send_until_killed);

		moved = port_counter(&port, "rc_read_bytes");
		near = party_to(near, child.address);
		(sends ? send_for_long : receive_for_long)(near);
		ASSERT_TRUE(EVENTUALLY(port_counter(&port, "rc_read_bytes") > moved));
		EXPECT_TRUE(EVENTUALLY(pinned_pages() > 0));
		MUST(kill(child.pid, SIGKILL));
		EXPECT_FALSE(child_passed(child.pid));
		all_end_with(near, -ECONNRESET);

		ASSERT_TRUE(EVENTUALLY(only_ud_is_left(&port, 1)));
		EXPECT_EQ(0, pinned_pages());
		for (int i = 0; i < ARRAY_SIZE(kinds); i++)
			EXPECT_TRUE(EVENTUALLY(in_use(kinds[i]) == before[i]));
	}
}

TEST(removing_the_device_in_a_transfer_leaves_no_pinned_page)
{
	struct test_port port = port_find(NEAR);
	struct pair pair = pair_open();

	receive_for_long(pair.far);
	send_for_long(pair.near);
	ASSERT_TRUE(EVENTUALLY(counter(pair.far, "rc_read_bytes") > 0));
	port_remove(&port);
	all_end_with(pair.near, -ENODEV);
	all_end_with(pair.far, -ENODEV);
	EXPECT_EQ(0, pinned_pages());
	port_renew(&port);
}

TEST_HARNESS_MAIN
