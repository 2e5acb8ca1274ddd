// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "party.h"

#define MAX_COUNTERS	128
#define SERIES_BATCH	32
#define GUARD_LEN	32
#define GUARD_SEED	0x6a09e667

const size_t way_length[WAYS] = { TINY, SHORT, SEGMENTED, RENDEZVOUS };

/* A segment holds 68 bytes less than the MTU. */
const size_t edge_length[] = {
	0, 1, 8, 63, 64, 65, 955, 956, 957, 1024, 4027, 4028, 4029, 4095, 4096, 4097, 8056, 8057,
	16 * KIB, 16 * KIB + 1, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1, 64 * KIB, 64 * KIB + 1,
	300001, MIB,
};

const unsigned int edge_lengths = sizeof(edge_length) / sizeof(edge_length[0]);

const char *rail_device(enum side side, unsigned int rail)
{
	static const char *const adapters[][2] = { { "vhca0", "vhca2" }, { "vhca1", "vhca3" } };

	return fabric_is_ib() ? adapters[side][rail] : rail ? "rxe1" : "rxe0";
}

static struct party party_on_rails(enum side side, unsigned int rails)
{
	struct test_port port = port_find(side);
	struct udlink_options options = options_for(&port);
	char list[2 * sizeof(port.device)];

	if (rails > 1) {
		sprintf(list, "%s,%s", port.device, port_find_named(rail_device(side, 1)).device);
		options.rails = list;
	}
	options.poll_us = 0;
	return (struct party){ endpoint_open_with(UDLINK_SERVICE_MESSAGE, &options), ANY };
}

struct party party_open(enum side side)
{
	return party_on_rails(side, 1);
}

struct udlink_msg_address address_of(struct party party)
{
	struct udlink_msg_address address;

	MUST(udlink_msg_local_address(party.endpoint, &address));
	return address;
}

struct party party_to(struct party party, struct udlink_msg_address address)
{
	party.peer = MUST(udlink_peer_add(party.endpoint, &address));
	return party;
}

struct pair pair_on_rails(unsigned int near_rails, unsigned int far_rails)
{
	struct party near = party_on_rails(NEAR, near_rails), far = party_on_rails(FAR, far_rails);

	return (struct pair){ party_to(near, address_of(far)), party_to(far, address_of(near)) };
}

struct pair pair_open(void)
{
	return pair_on_rails(1, 1);
}

struct udlink_msg_config configure(struct party party, struct udlink_msg_config config)
{
	MUST(udlink_msg_configure(party.endpoint, &config, sizeof(config)));
	return config;
}

void set_peer_timeout(struct party party, uint32_t ms)
{
	configure(party, (struct udlink_msg_config){ .peer_timeout_ms = ms });
}

/* The query takes the endpoint's lock, and runs no round of its own. */
void await_round_end(struct party party)
{
	struct udlink_port_info info = {};

	MUST(udlink_query_port(party.endpoint, 0, &info));
}

long counter(struct party party, const char *name)
{
	return endpoint_counter(party.endpoint, name);
}

long rail_counter(struct party party, unsigned int rail, const char *name)
{
	struct udlink_counter counters[MAX_COUNTERS];
	int count = MUST(udlink_counters(party.endpoint, rail, counters, MAX_COUNTERS));

	for (int i = 0; i < count && i < MAX_COUNTERS; i++)
		if (!strcmp(counters[i].name, name))
			return counters[i].value;
	FAIL("the rail has no counter %s", name);
}

void *buffer_new(size_t len)
{
	char *buffer = calloc(1, len + GUARD_LEN);

	REQUIRE(buffer);
	pattern_fill(buffer + len, GUARD_LEN, GUARD_SEED);
	return buffer;
}

void buffer_free(void *buffer, size_t len)
{
	REQUIRE(pattern_matches((char *)buffer + len, GUARD_LEN, GUARD_SEED));
	free(buffer);
}

void *payload_new(size_t len, uint64_t tag)
{
	void *buffer = buffer_new(len);

	pattern_fill(buffer, len, tag);
	return buffer;
}

void start_send(struct party party, size_t len, uint64_t tag, uint32_t flags)
{
	void *buffer = payload_new(len, tag);

	SEND(party, .buffer = buffer, .len = len, .tag = tag, .flags = flags, .user_data = tag);
	if (len <= UDLINK_INJECT_MAX)
		buffer_free(buffer, len);
}

void post_recv(struct party party, size_t len, uint64_t tag)
{
	RECV(party, .buffer = buffer_new(len), .len = len, .tag = tag, .user_data = tag);
}

struct udlink_completion next_send(struct party party)
{
	return next_of_type(party.endpoint, UDLINK_OP_MSG_SEND);
}

struct udlink_completion next_recv(struct party party)
{
	return next_of_type(party.endpoint, UDLINK_OP_MSG_RECV);
}

struct udlink_completion next_probe(struct party party)
{
	return next_of_type(party.endpoint, UDLINK_OP_MSG_PROBE);
}

void check_received(const struct udlink_completion *received, size_t len, uint64_t tag)
{
	MUST(received->status);
	if (received->tag != tag || received->len != len || received->full_len != len)
		FAIL("got tag %#lx with %zu of %zu bytes, not tag %#lx with %zu", received->tag,
		     received->len, received->full_len, tag, len);
	if (!pattern_matches(received->data, len, tag))
		FAIL("wrong bytes in tag %#lx of length %zu", tag, len);
	buffer_free((void *)received->data, len);
}

void receive(struct party party, size_t len, uint64_t tag)
{
	struct udlink_completion received;

	post_recv(party, len, tag);
	received = next_recv(party);
	check_received(&received, len, tag);
}

void transfer(struct party from, struct party to, size_t len, uint64_t tag)
{
	struct udlink_completion received;

	post_recv(to, len, tag);
	start_send(from, len, tag, 0);
	received = next_recv(to);
	check_received(&received, len, tag);
	MUST(next_send(from).status);
}

void greet(struct party from, struct party to)
{
	start_send(from, TINY, ALL_BITS, UDLINK_SQE_ACKED);
	receive(to, TINY, ALL_BITS);
	MUST(next_send(from).status);
}

void inject_series(struct party party, size_t len, uint64_t first, uint64_t end)
{
	char payload[UDLINK_INJECT_MAX];

	for (uint64_t tag = first; tag < end; tag++) {
		pattern_fill(payload, len, tag);
		MUST(SUBMIT(udlink_msg_inject, party, .data = payload, .len = len, .tag = tag));
	}
}

void post_recv_next(struct party party, size_t len)
{
	RECV(party, .buffer = buffer_new(len), .len = len, .ignore = ALL_BITS);
}

void receive_series(struct party party, size_t len, uint64_t first, uint64_t end)
{
	while (first < end) {
		unsigned int count = end - first < SERIES_BATCH ? end - first : SERIES_BATCH;
		struct tally received = tally_new(count);

		for (uint64_t tag = first; tag < first + count; tag++)
			RECV(party, .buffer = buffer_new(len), .len = len, .ignore = ALL_BITS,
			     .user_data = tag, .flags = UDLINK_MORE);
		while (received.left) {
			struct udlink_completion done = next_recv(party);

			check_received(&done, len, done.user_data);
			tally_mark(&received, done.user_data - first);
		}
		first += count;
	}
}

int drain(struct party party)
{
	return udlink_msg_drain(party.endpoint, party.peer, DEADLINE_MS * 1000L);
}

bool drain_waits(struct party party)
{
	return udlink_msg_drain(party.endpoint, party.peer, QUIET_MS * 1000L) == -ETIME;
}

struct child_start {
	struct udlink_msg_address parent;
	void (*body)(struct party party);
	int pipe[2];
};

static void child_main(void *arg)
{
	struct child_start *start = arg;
	struct party party = party_to(party_open(FAR), start->parent);
	struct udlink_msg_address address = address_of(party);

	MUST(write(start->pipe[1], &address, sizeof(address)));
	start->body(party);
}

struct child child_party(struct party parent, void (*body)(struct party party))
{
	struct child_start start = { .parent = address_of(parent), .body = body };
	struct child child;

	MUST(pipe(start.pipe));
	child.pid = child_start(child_main, &start);
	close(start.pipe[1]);
	REQUIRE(read(start.pipe[0], &child.address, sizeof(child.address)) > 0);
	close(start.pipe[0]);
	return child;
}

void wait_until_stopped(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, WUNTRACED));
	REQUIRE(WIFSTOPPED(status));
}

long lingering(enum side side)
{
	struct test_port port = port_find(side);

	return port_counter(&port, "lingering");
}

void enter_own_cgroup(void)
{
	char name[32];

	sprintf(name, "party%d", getpid());
	cgroup_enter(name);
}

long own_kernel_bytes(void)
{
	return text_field(file_text("/sys/fs/cgroup/party%d/memory.stat", getpid()), "kernel");
}

long pinned_pages(void)
{
	const char *text;

	file_write("1", "/proc/sys/vm/stat_refresh");
	text = file_text("/proc/vmstat");
	return text_field(text, "nr_foll_pin_acquired") - text_field(text, "nr_foll_pin_released");
}

void limit_memlock(size_t bytes)
{
	MUST(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ bytes, bytes }));
	become_nobody();
}
