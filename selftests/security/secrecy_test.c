// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a user without rights cannot read or write. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "message/party.h"

#define SECRET		0x5ec7e75ec7e75ec7ULL
#define SECRET_ROUNDS	100
/* On x86-64, with four levels of page tables or five. */
#define KERNEL_SPACE	0xff00000000000000UL

/* The address of a symbol that is sure to be mapped. Only root is told. */
static void *kernel_memory(void)
{
	FILE *symbols = popen("grep -m1 ' _stext$' /proc/kallsyms", "re");
	void *address = NULL;

	REQUIRE(symbols && fscanf(symbols, "%p", &address) == 1 && address);
	pclose(symbols);
	return address;
}

TEST(numbers_mean_nothing_on_another_endpoint)
{
	struct pair pair = pair_open();
	char *buffer = buffer_new(RENDEZVOUS);
	uint32_t region = MUST(udlink_region_add(pair.far.endpoint, buffer, RENDEZVOUS)), claim;
	struct udlink_completion done;
	struct party other;

	start_send(pair.near, SHORT, 1, 0);
	claim = PROBE_FINDS(pair.far, .tag = 1, .flags = UDLINK_SQE_CLAIM).handle;
	start_send(pair.near, SHORT, 2, 0);
	PROBE_FINDS(pair.far, .tag = 2);
	post_recv(pair.far, SHORT, 3);

	become_nobody();
	other = party_open(FAR);
	EXPECT_EQ(-ENOMSG, PROBE(other, .ignore = ALL_BITS).status);
	RECV(other, .buffer = buffer, .len = SHORT, .flags = UDLINK_SQE_CLAIM, .handle = claim);
	EXPECT_EQ(-ENOMSG, next_completion(other.endpoint).status);
	RECV(other, .buffer = buffer, .len = RENDEZVOUS, .region = region);
	EXPECT_EQ(-ENOENT, next_completion(other.endpoint).status);
	EXPECT_EQ(-ENOENT, udlink_region_remove(other.endpoint, region));
	MUST(udlink_cancel(other.endpoint, 3, 0, 0));
	EXPECT_EQ(-ENOENT, next_completion(other.endpoint).status);

	start_send(pair.near, SHORT, 3, 0);
	done = next_recv(pair.far);
	check_received(&done, SHORT, 3);
	receive(pair.far, SHORT, 2);
}

/* Workers and the pager do these copies too, and must be as careful as the process's own call. */
TEST(the_kernels_memory_is_no_buffer)
{
	void *kernel = kernel_memory();
	struct pair pair;

	become_nobody();
	pair = pair_open();
	EXPECT_EQ(-EFAULT, udlink_region_add(pair.near.endpoint, kernel, RENDEZVOUS));
	for (int way = 0; way < WAYS; way++) {
		/* The library itself copies a short send. */
		if (way_length[way] > UDLINK_INJECT_MAX) {
			SEND(pair.near, .buffer = kernel, .len = way_length[way], .tag = 1);
			EXPECT_EQ(-EFAULT, next_send(pair.near).status);
		}

		RECV(pair.far, .buffer = kernel, .len = way_length[way], .tag = 2);
		start_send(pair.near, way_length[way], 2, 0);
		EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
		next_send(pair.near);
	}
	EXPECT_EQ(-ENOMSG, PROBE(pair.far, .ignore = ALL_BITS).status);
}

TEST(a_file_that_may_only_be_read_is_not_written)
{
	int writer = MUST(memfd_create("roots", 0)), reader;
	char path[32], *view;
	struct pair pair;
	uint32_t region;

	MUST(write(writer, payload_new(RENDEZVOUS, 7), RENDEZVOUS));
	sprintf(path, "/proc/self/fd/%d", writer);
	reader = MUST(open(path, O_RDONLY));
	become_nobody();
	view = mmap(NULL, RENDEZVOUS, PROT_READ, MAP_SHARED, reader, 0);
	ASSERT_NE(MAP_FAILED, view);

	pair = pair_open();
	region = MUST(udlink_region_add(pair.far.endpoint, view, RENDEZVOUS));
	for (int i = 0; i < 2 * WAYS; i++) {
		RECV(pair.far, .buffer = view, .len = way_length[i / 2], .tag = 1,
		     .region = i % 2 ? region : 0);
		start_send(pair.near, way_length[i / 2], 1, 0);
		EXPECT_EQ(-EFAULT, next_recv(pair.far).status);
	}
	EXPECT_TRUE(pattern_matches(view, RENDEZVOUS, 7));
}

/* Fills the buffers of both services with the secret, and frees them for the next user. */
static void leave_secrets(void *unused)
{
	struct test_port port = port_find(NEAR);
	struct udlink_endpoint *datagrams = endpoint_open(&port, UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr self = endpoint_addr(datagrams, &port);
	static uint64_t secrets[SEGMENTED / sizeof(uint64_t)];
	struct pair pair = pair_open();

	for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
		secrets[i] = SECRET;
	for (int i = 0; i < SECRET_ROUNDS; i++) {
		MUST(udlink_dgram_send(datagrams, &self, secrets, UDLINK_MAX_MTU, 0, SECRET));
		next_of_type(datagrams, UDLINK_CQE_DGRAM);
		SEND(pair.near, .buffer = secrets, .len = way_length[i % 3], .tag = SECRET,
		     .user_data = SECRET, .flags = UDLINK_SQE_ACKED);
		MUST(next_send(pair.near).status);
	}
	udlink_close(datagrams);
	udlink_close(pair.near.endpoint);
	udlink_close(pair.far.endpoint);
}

/* Neither a piece of the secret, nor a word that could point into the kernel. */
static bool holds_nothing_foreign(const struct raw *raw)
{
	const uint64_t *words = (const void *)raw->rings;
	const uint32_t part = (uint32_t)SECRET & 0xffffff;

	for (size_t i = 0; i < raw->setup.map_size / sizeof(*words); i++)
		if (words[i] >= KERNEL_SPACE)
			return false;
	return !memmem(words, raw->setup.map_size, &part, 3);
}

static const size_t odd_lengths[] = { 0, 1, 63, 65, 255, 1001, 4027, 4095 };

/* The rings are large enough to keep every completion and slot. */
FIXTURE(successor) {
	struct test_port port;
	char plain[UDLINK_MAX_MTU];
};

FIXTURE_SETUP(successor)
{
	self->port = port_find(NEAR);
	memset(self->plain, 'p', sizeof(self->plain));
	ASSERT_TRUE(child_passed(child_start(leave_secrets, NULL)));
	ASSERT_TRUE(EVENTUALLY(port_is_unused(&self->port)));
	become_nobody();
}

FIXTURE_TEARDOWN(successor)
{
}

TEST_F(successor, datagrams_bring_no_stale_byte_and_no_kernel_address)
{
	struct raw raw = raw_open(&self->port,
				  (struct udlink_setup){ .service = UDLINK_SERVICE_DATAGRAM });
	struct udlink_sqe sqe = { .opcode = UDLINK_OP_DGRAM_SEND, .flags = UDLINK_SQE_SILENT };

	sqe.addr = raw_addr(&raw, &self->port);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(odd_lengths); i++) {
		sqe.len = odd_lengths[i / 2];
		/* Every other one claims a payload that it never wrote. */
		raw_push(&raw, &sqe, i % 2 ? self->plain : NULL);
		ASSERT_EQ(sqe.len, raw_next(&raw, NULL).slot_len);
	}
	EXPECT_TRUE(holds_nothing_foreign(&raw));
}

static bool messages_bring_nothing_foreign(FIXTURE_DATA(successor) *self, uint32_t flags)
{
	struct raw raw = raw_open(&self->port,
				  (struct udlink_setup){ .service = UDLINK_SERVICE_MESSAGE, .flags = flags });
	struct udlink_sqe send = { .opcode = UDLINK_OP_MSG_SEND, .flags = UDLINK_SQE_SILENT };
	struct udlink_sqe recv = { .opcode = UDLINK_OP_MSG_RECV, .len = sizeof(self->plain) };
	struct udlink_msg_peer peer = {};

	MUST(raw_ioctl(raw.fd, UDLINK_IOC_MSG_ADDRESS, &peer.address));
	MUST(raw_ioctl(raw.fd, UDLINK_IOC_PEER_ADD, &peer));
	send.target = peer.peer;
	recv.target = peer.peer;
	/* With no page there, payloads are handed over in the ring. */
	recv.buf = (uintptr_t)mmap(NULL, recv.len, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(odd_lengths); i++) {
		send.len = odd_lengths[i / 2];
		raw_push(&raw, &send, i % 2 ? self->plain : NULL);
		raw_push(&raw, &recv, NULL);
		REQUIRE(raw_next(&raw, NULL).slot_len == send.len);
	}
	return holds_nothing_foreign(&raw);
}

TEST_F(successor, messages_bring_no_stale_byte_and_no_kernel_address)
{
	EXPECT_TRUE(messages_bring_nothing_foreign(self, UDLINK_SETUP_NO_LOCAL));
	EXPECT_TRUE(messages_bring_nothing_foreign(self, 0));
}

TEST_HARNESS_MAIN
