// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a query-only endpoint may send, and what it gets to see. */
#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <stdlib.h>

#include "kselftest_harness.h"
#include "support/support.h"

#define DIRECTED	UMAD_CLASS_SUBN_DIRECTED_ROUTE
#define LID_ROUTED	UMAD_CLASS_SUBN_LID_ROUTED
#define PERFORMANCE	UMAD_CLASS_PERF_MGMT

#define PORT_INFO_EXTENDED	0x33
#define PORT_COUNTERS		0x12
/* ibsim lacks this one and PORT_INFO_EXTENDED, so they reach the adapter at the far end. */
#define RCV_DATA_SL		0x37

/* In a path record. */
#define PATH_LIDS	40
#define PATH_BY_LIDS	0x30
/* In ClassPortInfo. */
#define REDIRECT_LID	28
#define REDIRECT_QP	32
#define REDIRECT_QKEY	36

#define PERMISSIVE_LID	0xffff
#define PORT_SELECT	1
#define WINDOW_CAP	256
#define SECRET		0x5ec2e75ec2e75ec2ULL

FIXTURE(query) {
	struct test_port near, far;
	struct udlink_endpoint *endpoint;
	uint32_t smi, gsi;
	/* How the endpoint is handed a MAD. */
	uint32_t send_flags;
};

FIXTURE_VARIANT(query) {
	uint32_t send_flags;
};

FIXTURE_VARIANT_ADD(query, ring) { 0 };
FIXTURE_VARIANT_ADD(query, ioctl) { UDLINK_CHECKED };

static void open_with(FIXTURE_DATA(query) *self, uint32_t rights)
{
	struct udlink_options options = options_for(&self->near);

	options.flags = rights;
	options.poll_us = 0;
	self->endpoint = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
	self->smi = agent_client(self->endpoint, UDLINK_AGENT_SMI);
	self->gsi = agent_client(self->endpoint, 0);
}

static void set_no_agent(const struct test_port *port, const char *value)
{
	MUST(file_write(value, "/sys/kernel/debug/vhca/%s/no_agent", port->info.ibdev));
}

FIXTURE_SETUP(query)
{
	self->near = port_find(NEAR);
	self->far = port_find(FAR);
	self->send_flags = variant->send_flags;
	REQUIRE(EVENTUALLY(port_is_unused(&self->near) && port_is_unused(&self->far)));
	open_with(self, UDLINK_OPEN_QUERY_ONLY);
}

FIXTURE_TEARDOWN(query)
{
	set_no_agent(&self->near, "0");
	set_no_agent(&self->far, "0");
}

/* A performance MAD has its key and its data where an SMP does. */
static struct umad_smp get_of(uint8_t mgmt_class, uint16_t attribute)
{
	struct umad_smp mad = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = mgmt_class,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.attr_id = htobe16(attribute),
	};

	if (mgmt_class == DIRECTED) {
		mad.dr_slid = PERMISSIVE_LID;
		mad.dr_dlid = PERMISSIVE_LID;
	}
	return mad;
}

static int submit(FIXTURE_DATA(query) *self, const struct umad_smp *mad, struct udlink_mad how)
{
	bool smp = mad->mgmt_class == DIRECTED || mad->mgmt_class == LID_ROUTED;
	struct udlink_addr to = {
		.lid = mad->mgmt_class == DIRECTED ? PERMISSIVE_LID : self->far.addr.lid,
	};

	how.to = how.to ?: &to;
	how.data = mad;
	how.len = how.len ?: sizeof(*mad);
	how.agent = smp ? self->smi : self->gsi;
	how.flags |= self->send_flags;
	return udlink_mad_send(self->endpoint, &how);
}

static int status_with(FIXTURE_DATA(query) *self, struct umad_smp mad, struct udlink_mad how)
{
	return submit(self, &mad, how) ?: next_of_type(self->endpoint, UDLINK_OP_MAD_SEND).status;
}

static int status_to(FIXTURE_DATA(query) *self, struct umad_smp mad, const struct udlink_addr *to)
{
	return status_with(self, mad, (struct udlink_mad) { .to = to, .timeout_ms = DEADLINE_MS });
}

static int status_of(FIXTURE_DATA(query) *self, struct umad_smp mad)
{
	return status_to(self, mad, NULL);
}

static long packets_sent(FIXTURE_DATA(query) *self)
{
	return endpoint_counter(self->endpoint, "tx_packets");
}

/* One query that the test itself answers, as the node at its end. */
struct exchange {
	struct umad_smp sent, reply;
};

static struct exchange exchange_with(FIXTURE_DATA(query) *self, struct umad_smp asked,
				     uint32_t flags, void (*edit)(struct umad_smp *answer))
{
	bool local = asked.mgmt_class == DIRECTED && !asked.hop_cnt;
	const struct test_port *port = local ? &self->near : &self->far;
	struct udlink_endpoint *node = endpoint_open(port, UDLINK_SERVICE_MAD);
	struct udlink_completion done;
	struct exchange seen;
	struct umad_smp answer;
	struct udlink_agent_attr server = agent_attr(asked.mgmt_class, 0);
	uint64_t key = SECRET;

	set_no_agent(port, "1");
	if (asked.mgmt_class == UMAD_CLASS_SUBN_ADM)
		server.class_version = UMAD_SA_CLASS_VERSION;
	MUST(udlink_agent_register(node, &server));
	MUST(submit(self, &asked,
		    (struct udlink_mad) { .timeout_ms = DEADLINE_MS, .flags = flags }));
	done = next_of_type(node, UDLINK_CQE_MAD);
	memcpy(&seen.sent, done.data, sizeof(seen.sent));

	answer = seen.sent;
	answer.method = UMAD_METHOD_GET_RESP;
	if (answer.mgmt_class == DIRECTED)
		answer.status = htobe16(UMAD_SMP_DIRECTION);
	answer.mkey = SECRET;
	memset(answer.data, 0xdd, sizeof(answer.data));
	memcpy(answer.data, &key, sizeof(key));
	if (edit)
		edit(&answer);
	MUST(udlink_reply(node, &done, &answer, sizeof(answer), UDLINK_SILENT, 0));

	done = next_of_type(self->endpoint, UDLINK_OP_MAD_SEND);
	MUST(done.status);
	memcpy(&seen.reply, done.data, sizeof(seen.reply));
	udlink_close(node);
	return seen;
}

static struct exchange exchange(FIXTURE_DATA(query) *self, struct umad_smp asked, uint32_t flags)
{
	return exchange_with(self, asked, flags, NULL);
}

TEST_F(query, only_a_get_passes)
{
	const struct umad_smp gets[] = {
		get_of(DIRECTED, UMAD_SM_ATTR_PORT_INFO),
		get_of(LID_ROUTED, UMAD_SM_ATTR_PORT_INFO),
		get_of(PERFORMANCE, UMAD_ATTR_CLASS_PORT_INFO),
	};

	for (size_t i = 0; i < ARRAY_SIZE(gets); i++) {
		struct umad_smp mad = gets[i];

		for (int method = 0; method <= UINT8_MAX; method++) {
			mad.method = method;
			ASSERT_EQ(method == UMAD_METHOD_GET ? 0 : -EPERM, status_of(self, mad));
		}
	}
	EXPECT_EQ(ARRAY_SIZE(gets), packets_sent(self));
}

TEST_F(query, only_subnet_and_performance_classes_pass)
{
	for (int class = 0; class <= UINT8_MAX; class++) {
		if (class == DIRECTED || class == LID_ROUTED || class == PERFORMANCE)
			continue;
		ASSERT_EQ(-EPERM, status_of(self, get_of(class, UMAD_ATTR_CLASS_PORT_INFO)));
		ASSERT_EQ(-EPERM, status_of(self, get_of(class, UMAD_SM_ATTR_NODE_INFO)));
	}
	EXPECT_EQ(0, packets_sent(self));
}

/* The attributes that pass, of the standard ones and the vendors'. */
static const char *attributes_allowed(FIXTURE_DATA(query) *self, uint8_t mgmt_class)
{
	static char list[4096];
	size_t len = 0;

	for (int id = 0; id <= UINT16_MAX; id = id == 0xff ? 0xff00 : id + 1) {
		const struct udlink_mad hasty = { .timeout_ms = 1 };

		if (status_with(self, get_of(mgmt_class, id), hasty) != -EPERM)
			len += sprintf(list + len, " %x", id);
	}
	return len ? list + 1 : "";
}

TEST_F(query, only_topology_routes_and_counters_can_be_read)
{
	EXPECT_STREQ("10 11 12 15 17 19 20 33 ff20 ff90", attributes_allowed(self, DIRECTED));
	EXPECT_STREQ("10 11 12 15 17 19 20 33 ff20 ff90", attributes_allowed(self, LID_ROUTED));
	EXPECT_STREQ("1 12 15 16 1d 1f 36 37", attributes_allowed(self, PERFORMANCE));
}

TEST_F(query, a_get_must_wait_for_its_reply_and_be_one_packet)
{
	struct umad_smp two[2] = { get_of(PERFORMANCE, PORT_COUNTERS) };

	EXPECT_EQ(-EPERM, status_with(self, two[0], (struct udlink_mad) { .timeout_ms = 0 }));
	EXPECT_EQ(-EMSGSIZE, submit(self, two, (struct udlink_mad) {
		.len = sizeof(two), .timeout_ms = 1
	}));
	EXPECT_EQ(0, packets_sent(self));
}

TEST_F(query, a_route_is_purely_directed_and_sound)
{
	struct umad_smp good = get_of(DIRECTED, UMAD_SM_ATTR_NODE_INFO), bad;

	good.hop_cnt = 2;
	memset(good.initial_path, 1, sizeof(good.initial_path));
	good.initial_path[2] = 2;
	EXPECT_EQ(0, status_of(self, good));

	bad = good;
	bad.dr_slid = htobe16(self->far.addr.lid);
	EXPECT_EQ(-EPERM, status_of(self, bad));
	bad = good;
	bad.dr_dlid = htobe16(self->far.addr.lid);
	EXPECT_EQ(-EPERM, status_of(self, bad));
	bad = good;
	bad.hop_cnt = UMAD_SMP_MAX_HOPS;
	EXPECT_EQ(-EINVAL, status_of(self, bad));
	bad = good;
	bad.initial_path[2] = 0;
	EXPECT_EQ(-EINVAL, status_of(self, bad));
	bad.initial_path[2] = 255;
	EXPECT_EQ(-EINVAL, status_of(self, bad));
	EXPECT_EQ(1, packets_sent(self));
}

TEST_F(query, only_one_ports_agent_can_be_asked)
{
	const uint16_t no_unicast[] = { 0, 0xc000, PERMISSIVE_LID };
	struct udlink_addr to = self->far.addr;

	to.qpn = 2;
	EXPECT_EQ(-EPERM, status_to(self, get_of(PERFORMANCE, PORT_COUNTERS), &to));
	for (size_t i = 0; i < ARRAY_SIZE(no_unicast); i++) {
		to = (struct udlink_addr) { .lid = no_unicast[i] };
		EXPECT_EQ(-EINVAL, status_to(self, get_of(PERFORMANCE, PORT_COUNTERS), &to));
		EXPECT_EQ(-EINVAL,
			  status_to(self, get_of(LID_ROUTED, UMAD_SM_ATTR_NODE_INFO), &to));
	}
	EXPECT_EQ(0, packets_sent(self));
}

/* The same Get, with every other byte set. */
static struct umad_smp soiled(struct umad_smp clean)
{
	struct umad_smp mad;

	memset(&mad, 0xee, sizeof(mad));
	mad.mgmt_class = clean.mgmt_class;
	mad.method = clean.method;
	mad.attr_id = clean.attr_id;
	mad.attr_mod = clean.attr_mod;
	if (clean.mgmt_class == PERFORMANCE)
		mad.data[PORT_SELECT] = clean.data[PORT_SELECT];
	if (clean.mgmt_class == DIRECTED) {
		mad.hop_cnt = clean.hop_cnt;
		mad.dr_slid = clean.dr_slid;
		mad.dr_dlid = clean.dr_dlid;
		memcpy(mad.initial_path + 1, clean.initial_path + 1, clean.hop_cnt);
	}
	return mad;
}

TEST_F(query, nothing_but_the_question_leaves)
{
	struct umad_smp gets[] = {
		get_of(PERFORMANCE, RCV_DATA_SL),
		get_of(LID_ROUTED, PORT_INFO_EXTENDED),
		get_of(DIRECTED, PORT_INFO_EXTENDED),
	};

	gets[0].data[PORT_SELECT] = 1;
	gets[2].hop_cnt = 2;
	gets[2].initial_path[1] = 1;
	gets[2].initial_path[2] = 2;
	for (size_t i = 0; i < ARRAY_SIZE(gets); i++) {
		struct umad_smp sent;

		gets[i].attr_mod = htobe32(0x01020304);
		sent = exchange(self, soiled(gets[i]), 0).sent;
		gets[i].tid = sent.tid;
		/* The fabric fills these in on the way. */
		if (gets[i].hop_cnt) {
			gets[i].hop_ptr = sent.hop_ptr;
			memcpy(gets[i].return_path, sent.return_path, sent.hop_cnt + 1);
		}
		for (size_t at = 0; at < sizeof(sent); at++) {
			EXPECT_EQ(((uint8_t *)&gets[i])[at], ((uint8_t *)&sent)[at])
				TH_LOG("class %#x, byte %zu", sent.mgmt_class, at);
		}
	}
}

TEST_F(query, the_callers_tid_comes_back_but_never_leaves)
{
	struct umad_smp mad = get_of(PERFORMANCE, RCV_DATA_SL);
	const uint32_t tid = 0x12345678;
	struct exchange seen;

	mad.tid = htobe64((uint64_t)tid << 32 | tid);
	seen = exchange(self, mad, UDLINK_SQE_KEEP_TID);
	EXPECT_NE(tid, (uint32_t)be64toh(seen.sent.tid));
	EXPECT_NE(tid, be64toh(seen.sent.tid) >> 32);
	EXPECT_EQ(tid, (uint32_t)be64toh(seen.reply.tid));
}

static uint64_t port_info_key(const struct umad_smp *mad)
{
	uint64_t key;

	memcpy(&key, mad->data, sizeof(key));
	return key;
}

TEST_F(query, keys_in_replies_are_for_full_rights_alone)
{
	struct umad_smp reply = exchange(self, get_of(DIRECTED, UMAD_SM_ATTR_PORT_INFO), 0).reply;

	EXPECT_EQ(0, reply.mkey);
	EXPECT_EQ(0, port_info_key(&reply));
	EXPECT_EQ(0xdd, reply.data[sizeof(reply.mkey)]);

	/* Other attributes start with no key, and stay whole. */
	reply = exchange(self, get_of(PERFORMANCE, RCV_DATA_SL), 0).reply;
	EXPECT_EQ(0, reply.mkey);
	EXPECT_EQ(SECRET, port_info_key(&reply));

	reply = exchange(self, get_of(DIRECTED, UMAD_SM_ATTR_SM_INFO), 0).reply;
	EXPECT_EQ(SECRET, port_info_key(&reply));
	EXPECT_EQ(0, memcmp(reply.data + 8, "\0\0\0\0\0\0\0\0\xdd", 9));

	open_with(self, UDLINK_OPEN_FULL_RIGHTS);
	reply = exchange(self, get_of(DIRECTED, UMAD_SM_ATTR_PORT_INFO), 0).reply;
	EXPECT_EQ(SECRET, reply.mkey);
	EXPECT_EQ(SECRET, port_info_key(&reply));
}

static void add_sm_key(struct umad_smp *answer)
{
	struct umad_sa_packet *packet = (struct umad_sa_packet *)answer;

	memset(&packet->rmpp_hdr, 0, sizeof(packet->rmpp_hdr));
	memset(packet->sm_key, 0xdd, sizeof(packet->sm_key));
}

TEST_F(query, the_administrator_is_asked_only_for_a_path_between_lids)
{
	union {
		struct umad_smp smp;
		struct umad_sa_packet sa;
	} clean = { get_of(UMAD_CLASS_SUBN_ADM, UMAD_SA_ATTR_PATH_REC) }, mad;
	const uint8_t no_key[sizeof(mad.sa.sm_key)] = {};
	struct exchange seen;

	mad.smp = soiled(clean.smp);
	EXPECT_EQ(-EPERM, status_of(self, mad.smp));

	clean.sa.comp_mask = htobe64(PATH_BY_LIDS);
	mad.sa.comp_mask = clean.sa.comp_mask;
	seen = exchange_with(self, mad.smp, 0, add_sm_key);
	clean.smp.class_version = UMAD_SA_CLASS_VERSION;
	clean.smp.tid = seen.sent.tid;
	memset(clean.sa.data + PATH_LIDS, 0xee, 4);
	EXPECT_EQ(0, memcmp(&clean, &seen.sent, sizeof(seen.sent)));
	mad.smp = seen.reply;
	EXPECT_EQ(0, memcmp(mad.sa.sm_key, no_key, sizeof(no_key)));
}

static void redirect_to_qp_7_of_lid_999(struct umad_smp *answer)
{
	const __be32 qpn = htobe32(7), qkey = htobe32(UMAD_QKEY);
	const __be16 lid = htobe16(999);

	answer->status = htobe16(UMAD_STATUS_REDIRECT);
	memcpy(answer->data + REDIRECT_LID, &lid, sizeof(lid));
	memcpy(answer->data + REDIRECT_QP, &qpn, sizeof(qpn));
	memcpy(answer->data + REDIRECT_QKEY, &qkey, sizeof(qkey));
}

TEST_F(query, another_qp_can_be_asked_once_an_agent_has_named_it)
{
	struct umad_smp mad = get_of(PERFORMANCE, RCV_DATA_SL);
	struct udlink_addr to = { .lid = 999, .qpn = 7 };
	const struct udlink_mad hasty = { .to = &to, .timeout_ms = 1 };

	EXPECT_EQ(-EPERM, status_with(self, mad, hasty));
	exchange_with(self, mad, 0, redirect_to_qp_7_of_lid_999);
	EXPECT_EQ(-ETIMEDOUT, status_with(self, mad, hasty));
	to.qpn = 8;
	EXPECT_EQ(-EPERM, status_with(self, mad, hasty));
}

TEST_F(query, the_alternate_qp_has_the_same_rules)
{
	struct umad_smp mad = get_of(PERFORMANCE, RCV_DATA_SL);
	struct udlink_addr to = self->far.addr;
	struct exchange seen;

	self->gsi = agent_client(self->endpoint, UDLINK_AGENT_ALT_QP);
	seen = exchange(self, soiled(mad), 0);
	mad.tid = seen.sent.tid;
	EXPECT_EQ(0, memcmp(&mad, &seen.sent, sizeof(mad)));
	EXPECT_EQ(0, seen.reply.mkey);

	to.qpn = 2;
	EXPECT_EQ(-EPERM, status_to(self, mad, &to));
	mad.method = UMAD_METHOD_SET;
	EXPECT_EQ(-EPERM, status_of(self, mad));
}

TEST_F(query, nothing_can_be_served)
{
	const struct udlink_agent_attr servers[] = {
		agent_attr(DIRECTED, 0),
		agent_attr(PERFORMANCE, 0),
		agent_attr(TEST_CLASS, UDLINK_AGENT_ALT_QP),
		agent_attr(TEST_RMPP_CLASS, UDLINK_AGENT_RMPP),
		{ .mgmt_class = TEST_CLASS, .class_version = 1, .methods = { 0, 1 } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(servers); i++)
		EXPECT_EQ(-EPERM, udlink_agent_register(self->endpoint, &servers[i]));
}

TEST_F(query, the_window_is_capped)
{
	struct umad_smp mad = get_of(PERFORMANCE, PORT_COUNTERS);
	struct udlink_addr nobody = { .lid = 0xbfff };

	EXPECT_EQ(WINDOW_CAP, udlink_mad_window(self->endpoint, 4 * WINDOW_CAP));
	for (int i = 0; i < 2 * WINDOW_CAP; i++)
		MUST(submit(self, &mad, (struct udlink_mad) {
			.to = &nobody, .timeout_ms = UDLINK_MAD_FOREVER
		}));
	ASSERT_TRUE(EVENTUALLY(packets_sent(self) >= WINDOW_CAP));
	EXPECT_TRUE(stays_quiet(self->endpoint));
	EXPECT_EQ(WINDOW_CAP, packets_sent(self));

	open_with(self, UDLINK_OPEN_FULL_RIGHTS);
	EXPECT_EQ(4 * WINDOW_CAP, udlink_mad_window(self->endpoint, 4 * WINDOW_CAP));
}

TEST_HARNESS_MAIN
