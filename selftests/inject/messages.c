// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <string.h>
#include <sys/mman.h>

#include "messages.h"
#include "pair.h"

#define RENDEZVOUS_LEN	40000
/* A message this long waits for an RC channel to open. */
#define CHANNEL_LEN	(4 << 20)
#define CHECKED_LEN	4096
#define LAST_WORDS	3

void prepare_messages(void)
{
	open_pair(UDLINK_SERVICE_MESSAGE, UDLINK_OPEN_NO_LOCAL);
}

void prepare_local(void)
{
	open_pair(UDLINK_SERVICE_MESSAGE, 0);
}

static uint32_t add_far(void)
{
	struct udlink_msg_address address;

	PERSIST(udlink_msg_local_address(far, &address));
	return PERSIST(udlink_peer_add(near, &address));
}

static int send_whole(const struct udlink_msg *send)
{
	PERSIST(udlink_msg_send(near, send));
	return await(near, UDLINK_OP_MSG_SEND).status;
}

/* Nothing has been sent, so a completion is a refusal. */
static int post_early(const struct udlink_msg *recv)
{
	struct udlink_completion refusal;

	PERSIST(udlink_msg_recv(far, recv));
	return completes_within(far, &refusal, 0) ? refusal.status : 0;
}

/* The receive buffer has no pages yet, unless it is registered. */
static int try_transfer(struct udlink_msg send, bool expected, bool registered)
{
	struct udlink_msg recv = { .len = send.len, .tag = ++serial, .peer = UDLINK_PEER_ANY };
	static char payload[RENDEZVOUS_LEN];
	struct udlink_completion done;

	pattern_fill(payload, send.len, serial);
	send.buffer = payload;
	send.tag = serial;
	recv.buffer = mmap(NULL, recv.len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);
	REQUIRE(recv.buffer != MAP_FAILED);
	if (registered)
		recv.region = PERSIST(udlink_region_add(far, recv.buffer, recv.len));

	if (expected)
		PERSIST(post_early(&recv));
	PERSIST(send_whole(&send));
	if (!expected)
		PERSIST(udlink_msg_recv(far, &recv));
	done = await(far, UDLINK_OP_MSG_RECV);

	REQUIRE(done.tag == serial);
	REQUIRE(done.status || (done.len == send.len && !memcmp(recv.buffer, payload, send.len)));
	MUST(munmap(recv.buffer, recv.len));
	return done.status;
}

void exchange_messages(void)
{
	static const size_t eager_lengths[] = { 48, 1000, 12000 };
	struct udlink_msg send = { .flags = UDLINK_SQE_ACKED, .peer = add_far() };

	send.len = RENDEZVOUS_LEN;
	PERSIST(try_transfer(send, true, false));
	PERSIST(try_transfer(send, true, true));
	for (size_t i = 0; i < sizeof(eager_lengths) / sizeof(eager_lengths[0]); i++) {
		send.len = eager_lengths[i];
		PERSIST(try_transfer(send, false, false));
		PERSIST(try_transfer(send, true, false));
	}
	check_nothing_more();
	close_pair();
}

/* A fault in the target's memory is the same fault by another name. */
static int await_access(uint32_t type)
{
	int status = await(near, type).status;

	return status == -ECONNABORTED ? -EFAULT : status;
}

static int try_put_and_get(struct udlink_access access, const char *window)
{
	static char payload[RENDEZVOUS_LEN], landing[RENDEZVOUS_LEN];
	int status;

	pattern_fill(payload, access.len, ++serial);
	access.data = payload;
	PERSIST(udlink_put(near, &access));
	status = await_access(UDLINK_OP_PUT);
	if (status)
		return status;
	REQUIRE(pattern_matches(window, access.len, serial));

	access.data = NULL;
	access.result = landing;
	PERSIST(udlink_get(near, &access));
	status = await_access(UDLINK_OP_GET);
	REQUIRE(status || pattern_matches(landing, access.len, serial));
	return status;
}

/* One that fails may have happened, but none happens twice. */
static int try_add(struct udlink_access access, const uint64_t *sum)
{
	uint64_t one = 1, before = *sum, found;
	int status;

	access.data = &one;
	access.result = &found;
	access.len = sizeof(one);
	access.op = UDLINK_ATOMIC_SUM;
	access.type = UDLINK_ATOMIC_U64;
	PERSIST(udlink_atomic(near, &access));
	status = await_access(UDLINK_OP_ATOMIC);
	REQUIRE(status ? *sum - before <= 1 : *sum == before + 1 && found == before);
	return status;
}

/* The window has no pages yet. */
void access_window(void)
{
	void *window = mmap(NULL, RENDEZVOUS_LEN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	struct udlink_exposure exposure = {
		.buf = (uintptr_t)window,
		.len = RENDEZVOUS_LEN,
		.rights = UDLINK_EXPOSE_READ | UDLINK_EXPOSE_WRITE,
	};
	struct udlink_access access = { .peer = add_far() };

	REQUIRE(window != MAP_FAILED);
	PERSIST(udlink_expose(far, &exposure, sizeof(exposure)));
	access.key = exposure.key;
	PERSIST(try_add(access, window));
	access.len = 1000;
	PERSIST(try_put_and_get(access, window));
	access.len = RENDEZVOUS_LEN;
	PERSIST(try_put_and_get(access, window));
	PERSIST(udlink_revoke(far, exposure.key));
	check_nothing_more();
	close_pair();
	MUST(munmap(window, RENDEZVOUS_LEN));
}

/* What a call has taken arrives, though it is still in the ring when its sender closes. */
void send_and_close(void)
{
	static char payload[UDLINK_INJECT_MAX], landings[LAST_WORDS][UDLINK_INJECT_MAX];
	struct udlink_msg recv = { .len = sizeof(payload), .peer = UDLINK_PEER_ANY };
	struct udlink_msg send = { .data = payload, .len = sizeof(payload), .flags = UDLINK_MORE };
	struct udlink_completion done;

	send.peer = add_far();
	for (int i = 0; i < LAST_WORDS; i++) {
		recv.buffer = landings[i];
		PERSIST(post_early(&recv));
	}
	for (int i = 1; i <= LAST_WORDS; i++) {
		pattern_fill(payload, sizeof(payload), serial + i);
		PERSIST(udlink_msg_inject(near, &send));
	}
	udlink_close(near);

	for (int i = 1; i <= LAST_WORDS; i++) {
		done = await(far, UDLINK_OP_MSG_RECV);
		if (done.status == -EFAULT)
			excuse("a receive", done.status);
		else
			REQUIRE(!done.status && pattern_matches(done.data, sizeof(payload), serial + i));
	}
	serial += LAST_WORDS;
	udlink_close(far);
}

void prepare_channel(void)
{
	struct udlink_msg_config config = { .rc_qps = 1 };

	prepare_messages();
	PERSIST(udlink_msg_configure(near, &config, sizeof(config)));
	PERSIST(udlink_msg_configure(far, &config, sizeof(config)));
}

/* Whatever becomes of the channel, the message starts to arrive. Its rest would take too long. */
void open_channel(void)
{
	static char payload[CHANNEL_LEN], landing[CHANNEL_LEN];
	struct udlink_msg recv = { .buffer = landing, .len = CHANNEL_LEN, .peer = UDLINK_PEER_ANY };
	struct udlink_msg send = { .buffer = payload, .len = CHANNEL_LEN };

	/* RC takes only pages that are present. */
	if (!payload[CHANNEL_LEN - 1])
		memset(payload, 1, CHANNEL_LEN);
	pattern_fill(payload, CHECKED_LEN, ++serial);
	send.peer = add_far();
	PERSIST(udlink_msg_recv(far, &recv));
	PERSIST(udlink_msg_send(near, &send));
	REQUIRE(EVENTUALLY(pattern_matches(landing, CHECKED_LEN, serial)));
	close_pair();
}
