// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a program does in each run. It tries again whatever fails, and checks every byte. */
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "messages.h"
#include "pair.h"

/* More than a ring holds, and than a batch of receive buffers. */
#define BURST		20
#define DATAGRAM_LEN	300
#define RMPP_LEN	700
#define MAD_TIMEOUT_MS	500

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

static struct udlink_addr far_addr;

static void prepare_datagrams(void)
{
	open_pair(UDLINK_SERVICE_DATAGRAM, 0);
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

/* One group is left by a call, and the other by the close. */
static void join_groups(void)
{
	uint32_t number = PERSIST(udlink_group_join(near, "ff0e::1:2", 0, NULL));
	struct udlink_addr group;

	PERSIST(udlink_group_leave(near, number));
	PERSIST(udlink_group_join(near, "239.1.2.3", UDLINK_GROUP_SEND_ONLY, &group));
	PERSIST(udlink_dgram_send(near, &group, "", 1, 0, 0) ?: await(near, UDLINK_OP_DGRAM_SEND).status);
	close_pair();
}

enum agent { SHARED, ALTERNATE, RMPP, ALTERNATE_RMPP, AGENTS };

static void prepare_mads(void)
{
	static const uint32_t flags[AGENTS] = {
		0, UDLINK_AGENT_ALT_QP, UDLINK_AGENT_RMPP, UDLINK_AGENT_ALT_QP | UDLINK_AGENT_RMPP,
	};

	open_pair(UDLINK_SERVICE_MAD, 0);
	for (enum agent agent = 0; agent < AGENTS; agent++) {
		struct udlink_agent_attr asks = { .flags = flags[agent] };
		struct udlink_agent_attr serves = agent_attr(agent >= RMPP ? TEST_RMPP_CLASS : TEST_CLASS,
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

/* A receiver with no memory for a long MAD tells its sender to stop. */
static int cause_of(const struct udlink_completion *done)
{
	return done->status && done->wc_status == IBV_WC_REM_ABORT_ERR ? -ENOMEM : done->status;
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
			excuse("an answer", cause_of(&done));
	}
	return done;
}

static bool request_is_answered(enum agent agent)
{
	struct umad_packet brief = mad_make(TEST_CLASS, UMAD_METHOD_GET, ++serial);
	void *lengthy = mad_make_long(UMAD_METHOD_GET, serial, RMPP_LEN);
	struct udlink_mad mad = {
		.to = agent == ALTERNATE || agent == ALTERNATE_RMPP ? &far_addr : &port.addr,
		.data = agent >= RMPP ? lengthy : &brief,
		.len = agent >= RMPP ? RMPP_LEN : sizeof(brief),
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
		excuse("a request", cause_of(&done));
	if (done.status)
		return false;

	REQUIRE(PERSIST(udlink_mad_fetch(near, &done, reply, sizeof(reply))) == mad.len);
	REQUIRE(agent >= RMPP ? mad_long_has_pattern(reply, serial, RMPP_LEN) :
			       mad_has_pattern(reply, serial));
	return true;
}

static void exchange_mads(void)
{
	for (enum agent agent = SHARED; agent <= RMPP; agent++)
		REQUIRE(EVENTUALLY(request_is_answered(agent)));
	check_nothing_more();
	/* Closing has to take one back from each QP. On far it would first wait for them. */
	for (enum agent agent = SHARED; agent <= ALTERNATE; agent++)
		PERSIST(mad_request(near, agent, &port.addr, METHOD_UNANSWERED + 1, 0,
				    UDLINK_MAD_FOREVER));
	close_pair();
}

static void exchange_on_own_qps(void)
{
	struct umad_packet last = mad_make(TEST_CLASS, METHOD_UNANSWERED + 1, 0);

	REQUIRE(EVENTUALLY(request_is_answered(ALTERNATE_RMPP)));
	check_nothing_more();
	PERSIST(udlink_mad_send(near, &(struct udlink_mad) {
		.to = &far_addr,
		.data = &last,
		.len = sizeof(last),
		.agent = ALTERNATE,
		.flags = UDLINK_SQE_AT_CLOSE,
	}));
	close_pair();
}

const struct scenario scenarios[] = {
	{ .name = "open-datagram", .run = open_datagram },
	{ .name = "open-message", .run = open_message },
	{ .name = "register", .run = open_and_register },
	{ .name = "datagrams", .prepare = prepare_datagrams, .run = exchange_datagrams },
	{ .name = "groups", .prepare = prepare_datagrams, .run = join_groups, .roce = true },
	{ .name = "mads", .prepare = prepare_mads, .run = exchange_mads },
	{ .name = "own-qps", .prepare = prepare_mads, .run = exchange_on_own_qps },
	{ .name = "messages", .prepare = prepare_messages, .run = exchange_messages },
	{ .name = "local", .prepare = prepare_local, .run = exchange_messages },
	{ .name = "accesses", .prepare = prepare_messages, .run = access_window },
	{ .name = "linger", .prepare = prepare_messages, .run = send_and_close },
	{ .name = "rc", .prepare = prepare_channel, .run = open_channel, .roce = true, .rc = true },
	{ .name = "load", .run = load_and_unload, .loads = true },
	{}
};
