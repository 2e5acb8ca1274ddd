// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What OpenSM would not do, from an administrator that the test plays on the manager's port. */
#include <infiniband/sa.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <poll.h>
#include <signal.h>
#include <udlink_sa.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define NOTICE_GENERIC 0x80
#define NOTICE_TRAP_OFFSET 4
#define NOTICE_GID_OFFSET 16

/* How the administrator answers, and what it saw last. */
struct script {
	struct udlink_endpoint *endpoint;
	_Atomic uint16_t status;
	_Atomic bool mute;
	struct ibv_path_record path;
	struct udlink_addr asker;
	_Atomic int requests;
};

static void *administer(void *arg)
{
	struct script *script = arg;

	for (;;) {
		struct udlink_completion request = next_of_type(script->endpoint, UDLINK_CQE_MAD);
		struct umad_sa_packet reply = *(const struct umad_sa_packet *)request.data;
		bool mute = script->mute;

		reply.mad_hdr.method = UMAD_METHOD_GET_RESP;
		reply.mad_hdr.status = htobe16(script->status);
		memcpy(reply.data, &script->path, sizeof(script->path));
		/* Any port's ib_sa may ask for this, seconds after a port event. */
		if (reply.mad_hdr.attr_id != htobe16(UMAD_ATTR_CLASS_PORT_INFO)) {
			script->asker = request.peer;
			script->requests++;
		}
		if (!mute)
			MUST(udlink_reply(script->endpoint, &request, &reply, sizeof(reply),
					  UDLINK_SILENT, 0));
	}
	return NULL;
}

FIXTURE(scripted) {
	struct test_port manager, port;
	struct script script;
	struct udlink_sa *sa;
	struct udlink_path path;
};

FIXTURE_SETUP(scripted)
{
	self->manager = port_find(NEAR);
	self->port = port_find(FAR);
	REQUIRE(EVENTUALLY(port_is_unused(&self->manager)));
	self->script.path = (struct ibv_path_record){ .dlid = htobe16(7), .mtu = IBV_MTU_1024 };
	self->script.endpoint = endpoint_open(&self->manager, UDLINK_SERVICE_MAD);
	MUST(udlink_agent_register(self->script.endpoint, &(struct udlink_agent_attr){
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.class_version = UMAD_SA_CLASS_VERSION,
		.methods[0] = 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET,
	}));
	thread_start(administer, &self->script);

	MUST(udlink_sa_open(self->port.device, &self->sa));
	MUST(udlink_sa_set_timeout(self->sa, DEADLINE_MS, 0));
}

FIXTURE_TEARDOWN(scripted)
{
}

static int ask(FIXTURE_DATA(scripted) *self)
{
	return udlink_sa_path(self->sa, self->manager.info.gid, 0, &self->path);
}

TEST_F(scripted, each_status_has_its_errno)
{
	static const struct { uint16_t status; int error; } cases[] = {
		{ UMAD_STATUS_BUSY, EBUSY },
		{ UMAD_STATUS_BAD_VERSION, EOPNOTSUPP },
		{ UMAD_STATUS_INVALID_ATTR_VALUE, EINVAL },
		{ UMAD_SA_STATUS_NO_RESOURCES << 8, ENOBUFS },
		{ UMAD_SA_STATUS_NO_RECORDS << 8, EHOSTUNREACH },
		{ UMAD_SA_STATUS_TOO_MANY_RECORDS << 8, E2BIG },
		{ UMAD_SA_STATUS_REQ_DENIED << 8, EACCES },
		{ 0x7f00, EREMOTEIO },
		{ 0, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		self->script.status = cases[i].status;
		EXPECT_EQ(-cases[i].error, ask(self));
	}
}

TEST_F(scripted, a_path_with_no_lid_or_mtu_is_refused)
{
	self->script.path.mtu = IBV_MTU_4096 + 1;
	EXPECT_EQ(-EPROTO, ask(self));
	self->script.path = (struct ibv_path_record){ .mtu = IBV_MTU_256 };
	EXPECT_EQ(-EPROTO, ask(self));
}

TEST_F(scripted, a_path_that_leaves_the_subnet_has_a_grh)
{
	pattern_fill(&self->script.path.dgid, 16, 1);
	self->script.path.flowlabel_hoplimit = htobe32(0x12345 << 8 | 9);
	self->script.path.tclass = 0x20;
	ASSERT_EQ(0, ask(self));
	EXPECT_EQ(UDLINK_ADDR_GRH, self->path.addr.flags);
	EXPECT_TRUE(pattern_matches(self->path.addr.gid, 16, 1));
	EXPECT_EQ(0x12345, self->path.addr.flow_label);
	EXPECT_EQ(9, self->path.addr.hop_limit);
	EXPECT_EQ(0x20, self->path.addr.traffic_class);
	EXPECT_EQ(7, self->path.addr.lid);
	EXPECT_EQ(1024, self->path.mtu);
}

TEST_F(scripted, silence_brings_each_retry_and_then_a_timeout)
{
	self->script.mute = true;
	MUST(udlink_sa_set_timeout(self->sa, 20, 2));
	EXPECT_EQ(-ETIMEDOUT, ask(self));
	EXPECT_TRUE(EVENTUALLY(self->script.requests == 3));
}

static void interrupt(int number)
{
}

TEST_F(scripted, a_signal_ends_a_query_and_the_handle_goes_on)
{
	self->script.mute = true;
	MUST(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL));
	ualarm(50000, 50000);
	EXPECT_EQ(-EINTR, ask(self));
	ualarm(0, 0);

	self->script.mute = false;
	EXPECT_EQ(0, ask(self));
}

static struct udlink_subscription *subscribe(FIXTURE_DATA(scripted) *self)
{
	struct udlink_subscription *subscription;

	MUST(udlink_sa_subscribe(self->port.device, UDLINK_SA_PORT_IN_SERVICE, &subscription));
	return subscription;
}

/* Reports a trap about a GID that is the pattern of the TID. */
static void report(struct udlink_endpoint *from, const struct script *script, uint16_t trap,
		   uint32_t tid)
{
	struct umad_sa_packet mad = {
		.mad_hdr = mad_make(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT, tid).mad_hdr,
		.data = { NOTICE_GENERIC, [NOTICE_TRAP_OFFSET + 1] = trap },
	};

	mad.mad_hdr.class_version = UMAD_SA_CLASS_VERSION;
	mad.mad_hdr.attr_id = htobe16(UMAD_ATTR_NOTICE);
	pattern_fill(mad.data + NOTICE_GID_OFFSET, 16, tid);
	MUST(udlink_mad_send(from, &(struct udlink_mad){
		.to = &script->asker, .data = &mad, .len = sizeof(mad),
		.timeout_ms = DEADLINE_MS, .flags = UDLINK_SQE_KEEP_TID | UDLINK_CHECKED,
	}));
}

static struct udlink_endpoint *reporter_on(const struct test_port *port)
{
	struct udlink_endpoint *endpoint = endpoint_open(port, UDLINK_SERVICE_MAD);

	agent_client(endpoint, 0);
	return endpoint;
}

/* Serves the subscription until the reporter has its answer, and counts the events. */
static int events_until_answered(struct udlink_subscription *subscription,
				 struct udlink_endpoint *reporter, struct udlink_sa_event *event)
{
	struct udlink_completion answer;
	int events = 0;

	do {
		events += MUST(udlink_subscription_wait(subscription, event, 5000));
	} while (!MUST(udlink_poll(reporter, &answer, 1)));
	REQUIRE(!answer.status);
	REQUIRE(((const struct umad_hdr *)answer.data)->method == UMAD_METHOD_REPORT_RESP);
	return events;
}

TEST_F(scripted, every_report_is_answered_but_only_a_new_and_wanted_one_is_delivered)
{
	static const struct { uint16_t trap; uint32_t tid; int events; } cases[] = {
		{ UMAD_SM_GID_IN_SERVICE_TRAP, 1, 1 },
		{ UMAD_SM_GID_IN_SERVICE_TRAP, 1, 0 },
		{ UMAD_SM_GID_OUT_OF_SERVICE_TRAP, 2, 0 },
		{ UMAD_SM_GID_IN_SERVICE_TRAP, 3, 1 },
	};
	struct udlink_endpoint *reporter = reporter_on(&self->manager);
	struct udlink_subscription *subscription = subscribe(self);
	struct udlink_sa_event event;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		report(reporter, &self->script, cases[i].trap, cases[i].tid);
		EXPECT_EQ(cases[i].events, events_until_answered(subscription, reporter, &event));
	}
	EXPECT_TRUE(pattern_matches(event.gid, 16, 3));
	EXPECT_EQ(NOTICE_GENERIC, event.notice[0]);
}

TEST_F(scripted, a_reader_that_lags_is_told_of_the_gap_after_the_last_report)
{
	struct udlink_endpoint *reporter = reporter_on(&self->manager);
	struct udlink_subscription *subscription = subscribe(self);
	struct pollfd watch = { .fd = udlink_subscription_fd(subscription), .events = POLLIN };
	long dropped = port_counter(&self->port, "rx_dropped");
	struct udlink_sa_event event = {};
	uint32_t sent = 0, events = 0;

	MUST(udlink_mad_window(reporter, 16384));
	while (port_counter(&self->port, "rx_dropped") == dropped)
		for (int i = 0; i < 64; i++)
			report(reporter, &self->script, UMAD_SM_GID_IN_SERVICE_TRAP, ++sent);
	udlink_close(reporter);

	while (event.type != UDLINK_SA_RENEWED) {
		ASSERT_EQ(1, poll(&watch, 1, DEADLINE_MS));
		events += MUST(udlink_subscription_wait(subscription, &event, 0));
	}
	EXPECT_GT(events, 4096);
	EXPECT_EQ(0, udlink_subscription_wait(subscription, &event, QUIET_MS * 1000));
}

TEST_F(scripted, a_report_from_another_port_is_ignored)
{
	struct udlink_subscription *subscription = subscribe(self);
	struct test_port stranger = port_find_named("vhca2");
	long received = port_counter(&self->port, "rx_packets");
	struct udlink_sa_event event;

	report(reporter_on(&stranger), &self->script, UMAD_SM_GID_IN_SERVICE_TRAP, 1);
	ASSERT_TRUE(EVENTUALLY(port_counter(&self->port, "rx_packets") > received));
	EXPECT_EQ(0, udlink_subscription_wait(subscription, &event, QUIET_MS * 1000));
}

TEST_F(scripted, a_refused_subscription_fails_and_a_refused_renewal_is_repeated)
{
	struct udlink_subscription *subscription;
	struct udlink_sa_event event;
	int requests;

	EXPECT_EQ(-EINVAL, udlink_sa_subscribe(self->port.device, 0, &subscription));
	EXPECT_EQ(-EINVAL, udlink_sa_subscribe(self->port.device, UDLINK_SA_RENEWED, &subscription));
	self->script.status = UMAD_SA_STATUS_REQ_DENIED << 8;
	EXPECT_EQ(-EACCES, udlink_sa_subscribe(self->port.device, UDLINK_SA_PORT_IN_SERVICE,
					       &subscription));
	self->script.status = 0;
	subscription = subscribe(self);

	requests = self->script.requests;
	self->script.status = UMAD_STATUS_BUSY;
	MUST(file_write("client_reregister", "/sys/kernel/debug/vhca/vhca1/event"));
	while (self->script.requests == requests)
		ASSERT_EQ(0, udlink_subscription_wait(subscription, &event, 5000));
	self->script.status = 0;
	ASSERT_EQ(1, udlink_subscription_wait(subscription, &event, DEADLINE_MS * 1000L));
	EXPECT_EQ(UDLINK_SA_RENEWED, event.type);
	EXPECT_EQ(self->manager.info.lid, event.lid);
}

TEST_F(scripted, a_port_that_goes_down_and_then_away_says_so)
{
	struct udlink_subscription *subscription = subscribe(self);
	struct udlink_sa_event event;

	port_set_link(&self->port, false);
	EXPECT_EQ(-ENETDOWN, ask(self));
	port_set_link(&self->port, true);
	ASSERT_EQ(1, udlink_subscription_wait(subscription, &event, DEADLINE_MS * 1000L));
	EXPECT_EQ(UDLINK_SA_RENEWED, event.type);

	port_remove(&self->port);
	EXPECT_EQ(-ENODEV, ask(self));
	EXPECT_EQ(-ENODEV, udlink_subscription_wait(subscription, &event, -1));
	udlink_sa_unsubscribe(subscription);
	port_renew(&self->port);
}

TEST_HARNESS_MAIN
