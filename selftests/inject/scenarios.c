// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a program does in each run. It tries again whatever fails, and checks every byte. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "inject.h"

/* More than a ring holds, and than a batch of receive buffers. */
#define BURST		20
#define DATAGRAM_LEN	300
#define RMPP_LEN	700
#define MAD_TIMEOUT_MS	500
#define RENDEZVOUS_LEN	40000
/* A message this long waits for an RC channel to open. */
#define CHANNEL_LEN	(4 << 20)
#define CHECKED_LEN	4096

/* Both are on one port, so that one adapter sees every call. */
static struct udlink_endpoint *near, *far;
/* Keeps the stragglers of one try apart from the next. */
static uint32_t serial;

static int try_load(void)
{
	static int module;
	char text[256];
	bool has_port;
	FILE *modinfo;

	if (!module) {
		modinfo = popen("modinfo -n udlink", "re");
		REQUIRE(modinfo && fscanf(modinfo, "%255s", text) == 1 && !pclose(modinfo));
		module = MUST(open(text, O_RDONLY | O_CLOEXEC));
	}
	sprintf(text, "pool_low=1 pool_high=2 devices=%s", port.info.ibdev);
	if (syscall(SYS_finit_module, module, text, 0))
		return -errno;

	/* A port that cannot be set up is logged and left out. */
	has_port = !access("/sys/class/udlink_mad/udlink_mad0", F_OK);
	MUST(syscall(SYS_delete_module, "udlink", 0));
	return has_port ? 0 : -ENOMEM;
}

static void load_and_unload(void)
{
	PERSIST(try_load());
}

static int try_open(enum udlink_service service, uint32_t flags, struct udlink_endpoint **endpoint)
{
	struct udlink_options options = options_for(&port);

	options.flags = flags | UDLINK_OPEN_NO_EVENTS;
	options.poll_us = 0;
	options.sq_entries = 4;
	options.cq_entries = 4;
	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	return udlink_open(service, &options, endpoint);
}

static void open_and_close(enum udlink_service service, uint32_t flags)
{
	PERSIST(try_open(service, flags, &near));
	udlink_close(near);
}

static void open_datagram(void)
{
	open_and_close(UDLINK_SERVICE_DATAGRAM, UDLINK_OPEN_THREAD);
}

static void open_message(void)
{
	open_and_close(UDLINK_SERVICE_MESSAGE, 0);
}

static void open_and_register(void)
{
	const struct udlink_agent_attr agents[] = {
		agent_attr(TEST_CLASS, 0),
		agent_attr(TEST_CLASS, UDLINK_AGENT_ALT_QP),
		agent_attr(TEST_RMPP_CLASS, UDLINK_AGENT_RMPP),
	};

	PERSIST(try_open(UDLINK_SERVICE_MAD, UDLINK_OPEN_FULL_RIGHTS, &near));
	for (size_t i = 0; i < sizeof(agents) / sizeof(agents[0]); i++)
		REQUIRE(PERSIST(udlink_agent_register(near, &agents[i])) == i);
	PERSIST(udlink_agent_unregister(near, 0));
	udlink_close(near);
}

static void open_pair(enum udlink_service service)
{
	PERSIST(try_open(service, 0, &near));
	PERSIST(try_open(service, 0, &far));
}

static bool completes_within(struct udlink_endpoint *endpoint, struct udlink_completion *completion,
			     long ms)
{
	return PERSIST(udlink_wait(endpoint, completion, 1, ms * 1000));
}

static struct udlink_completion await(struct udlink_endpoint *endpoint, uint32_t type)
{
	struct udlink_completion completion;

	REQUIRE(completes_within(endpoint, &completion, DEADLINE_MS) && completion.type == type);
	return completion;
}

/* Whatever near began has completed, so anything more would be a second completion. */
static void check_nothing_more(void)
{
	struct udlink_completion stray;

	REQUIRE(!completes_within(near, &stray, 0));
}

static void close_pair(void)
{
	udlink_close(near);
	udlink_close(far);
}

static struct udlink_addr far_addr;

static void prepare_datagrams(void)
{
	open_pair(UDLINK_SERVICE_DATAGRAM);
	far_addr = endpoint_addr(far, &port);
}

/* Returns whether all of it arrived. Only a fault may lose any. */
static bool burst_arrives(void)
{
	struct tally sends = tally_new(BURST);
	struct udlink_completion done;
	int64_t end = now_ms() + DEADLINE_MS;
	char data[DATAGRAM_LEN];
	int arrived = 0;

	pattern_fill(data, sizeof(data), ++serial);
	for (int i = 0; i < BURST; i++)
		PERSIST(udlink_dgram_send(near, &far_addr, data, sizeof(data), 0, i));
	while (sends.left) {
		done = await(near, UDLINK_OP_DGRAM_SEND);
		tally_mark(&sends, done.user_data);
		if (done.status)
			excuse("a datagram", done.status);
	}

	while (arrived < BURST) {
		REQUIRE(now_ms() < end);
		if (completes_within(far, &done, QUIET_MS)) {
			REQUIRE(done.len == DATAGRAM_LEN);
			if (pattern_matches(done.data, done.len, serial))
				arrived++;
			else
				REQUIRE(pattern_matches(done.data, done.len, serial - 1));
		} else if (fault_fired()) {
			return false;
		}
	}
	return true;
}

static void exchange_datagrams(void)
{
	REQUIRE(EVENTUALLY(burst_arrives()));
	check_nothing_more();
	close_pair();
}

enum agent { SHARED, ALTERNATE, RMPP, AGENTS };

static void prepare_mads(void)
{
	static const uint32_t flags[AGENTS] = { 0, UDLINK_AGENT_ALT_QP, UDLINK_AGENT_RMPP };

	open_pair(UDLINK_SERVICE_MAD);
	for (enum agent agent = 0; agent < AGENTS; agent++) {
		struct udlink_agent_attr asks = { .flags = flags[agent] };
		struct udlink_agent_attr serves = agent_attr(agent == RMPP ? TEST_RMPP_CLASS : TEST_CLASS,
							     flags[agent]);

		PERSIST(udlink_agent_register(near, &asks));
		PERSIST(udlink_agent_register(far, &serves));
	}
	far_addr = endpoint_addr(far, &port);
}

/* A long request can be fetched only once, so it is the requester who tries again. */
static void answer_once(const struct udlink_completion *request)
{
	int error = mad_answer(far, request);

	if (error)
		excuse("answering", error);
}

/* Answers on far until near's request completes. A long answer times out if it loses a segment. */
static struct udlink_completion serve_request(void)
{
	struct pollfd both[] = { { udlink_fd(near), POLLIN, 0 }, { udlink_fd(far), POLLIN, 0 } };
	struct udlink_completion done;

	while (!completes_within(near, &done, 0)) {
		if (!completes_within(far, &done, 0))
			REQUIRE(poll(both, 2, DEADLINE_MS) > 0);
		else if (done.type == UDLINK_CQE_MAD)
			answer_once(&done);
		else if (done.status != -ETIMEDOUT || !fault_fired())
			excuse("an answer", done.status);
	}
	return done;
}

static bool request_is_answered(enum agent agent)
{
	struct umad_packet brief = mad_make(TEST_CLASS, UMAD_METHOD_GET, ++serial);
	void *lengthy = mad_make_long(UMAD_METHOD_GET, serial, RMPP_LEN);
	struct udlink_mad mad = {
		.to = agent == ALTERNATE ? &far_addr : &port.addr,
		.data = agent == RMPP ? lengthy : &brief,
		.len = agent == RMPP ? RMPP_LEN : sizeof(brief),
		.user_data = serial,
		.agent = agent,
		.timeout_ms = MAD_TIMEOUT_MS,
	};
	struct udlink_completion done;
	char reply[RMPP_LEN];

	PERSIST(udlink_mad_send(near, &mad));
	free(lengthy);
	done = serve_request();
	REQUIRE(done.user_data == serial);
	if (done.status && done.status != -ETIMEDOUT)
		excuse("a request", done.status);
	if (done.status)
		return false;

	REQUIRE(PERSIST(udlink_mad_fetch(near, &done, reply, sizeof(reply))) == mad.len);
	REQUIRE(agent == RMPP ? mad_long_has_pattern(reply, serial, RMPP_LEN) :
			       mad_has_pattern(reply, serial));
	return true;
}

static void exchange_mads(void)
{
	for (enum agent agent = 0; agent < AGENTS; agent++)
		REQUIRE(EVENTUALLY(request_is_answered(agent)));
	check_nothing_more();
	/* Closing has to take one back from each QP. On far it would first wait for them. */
	for (enum agent agent = SHARED; agent <= ALTERNATE; agent++)
		PERSIST(mad_request(near, agent, &port.addr, METHOD_UNANSWERED + 1, 0,
				    UDLINK_MAD_FOREVER));
	close_pair();
}

static void prepare_messages(void)
{
	open_pair(UDLINK_SERVICE_MESSAGE);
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

static void exchange_messages(void)
{
	static const size_t eager_lengths[] = { 48, 1000, 12000 };
	struct udlink_msg send = { .flags = UDLINK_SQE_ACKED };
	struct udlink_msg_address address;

	PERSIST(udlink_msg_local_address(far, &address));
	send.peer = PERSIST(udlink_peer_add(near, &address));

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

static void prepare_channel(void)
{
	struct udlink_msg_config config = { .rc_qps = 1 };

	open_pair(UDLINK_SERVICE_MESSAGE);
	PERSIST(udlink_msg_configure(near, &config, sizeof(config)));
	PERSIST(udlink_msg_configure(far, &config, sizeof(config)));
}

/* Whatever becomes of the channel, the message starts to arrive. Its rest would take too long. */
static void open_channel(void)
{
	static char payload[CHANNEL_LEN], landing[CHANNEL_LEN];
	struct udlink_msg recv = { .buffer = landing, .len = CHANNEL_LEN, .peer = UDLINK_PEER_ANY };
	struct udlink_msg send = { .buffer = payload, .len = CHANNEL_LEN };
	struct udlink_msg_address address;

	/* RC takes only pages that are present. */
	if (!payload[CHANNEL_LEN - 1])
		memset(payload, 1, CHANNEL_LEN);
	pattern_fill(payload, CHECKED_LEN, ++serial);
	PERSIST(udlink_msg_local_address(far, &address));
	send.peer = PERSIST(udlink_peer_add(near, &address));
	PERSIST(udlink_msg_recv(far, &recv));
	PERSIST(udlink_msg_send(near, &send));
	REQUIRE(EVENTUALLY(pattern_matches(landing, CHECKED_LEN, serial)));
	close_pair();
}

const struct scenario scenarios[] = {
	{ .name = "open-datagram", .run = open_datagram },
	{ .name = "open-message", .run = open_message },
	{ .name = "register", .run = open_and_register },
	{ .name = "datagrams", .prepare = prepare_datagrams, .run = exchange_datagrams },
	{ .name = "mads", .prepare = prepare_mads, .run = exchange_mads },
	{ .name = "messages", .prepare = prepare_messages, .run = exchange_messages },
	{ .name = "rc", .prepare = prepare_channel, .run = open_channel, .rc = true },
	{ .name = "load", .run = load_and_unload, .loads = true },
	{}
};
