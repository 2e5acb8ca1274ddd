// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An impostor sends what no module would. */
#include <stdlib.h>
#include <sys/mman.h>

#include "kselftest_harness.h"
#include "impostor.h"

#define MUTATIONS	3000
#define MESSAGE_QKEY	0x8075646cU

static struct udlink_wire_header next_header(struct impostor *impostor)
{
	return *(const struct udlink_wire_header *)next_packet(impostor).data;
}

static bool holds_no_message(struct party party)
{
	return PROBE(anyone(party), .ignore = ALL_BITS).status == -ENOMSG;
}

/* The packet gets this counter, and delivers nothing. */
static void only_counted(struct impostor *impostor, const void *packet, size_t len,
			 const char *name, int line)
{
	long before = counter(impostor->victim, name);

	inject(impostor, packet, len);
	if (!EVENTUALLY(counter(impostor->victim, name) == before + 1))
		fail_at(__FILE__, line, "a packet of %zu bytes did not move %s", len, name);
	if (!holds_no_message(impostor->victim))
		fail_at(__FILE__, line, "a packet of %zu bytes was delivered", len);
}

#define SPOIL(impostor, field, value, name) do {			\
	struct opening packet_;						\
									\
	impostor_restart(impostor);					\
	packet_ = opening_of(impostor, 1);				\
	packet_.field = (value);					\
	only_counted(impostor, &packet_, sizeof(packet_), name, __LINE__); \
} while (0)

static void still_works(struct party victim)
{
	struct party honest = party_to(party_open(FAR), address_of(victim));

	victim = party_to(victim, address_of(honest));
	transfer(honest, victim, RENDEZVOUS, 1000);
	transfer(victim, honest, RENDEZVOUS, 1001);
}

TEST(a_well_formed_packet_is_delivered_once)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct opening packet = opening_of(&impostor, 7);

	inject(&impostor, &packet, sizeof(packet));
	receive(impostor.victim, TINY, 7);
	only_counted(&impostor, &packet, sizeof(packet), "rx_duplicates", __LINE__);
}

TEST(data_whose_page_has_gone_since_its_grant_is_kept_and_the_page_fetched)
{
	const size_t len = 2 * udlink_wire_segment_size(UDLINK_WIRE_MAX_MTU) + TINY;
	char *buffer = mmap(NULL, len, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct opening packet = opening_of(&impostor, 1);
	struct udlink_wire_announce *announce = (void *)&packet.eager;
	struct {
		struct udlink_wire_header header;
		struct udlink_wire_transfer transfer;
		__be32 segment;
		uint8_t payload[TINY];
	} __packed data = { packet.header, packet.eager.envelope.transfer, cpu_to_be32(2), { 7 } };

	RECV(impostor.victim, .buffer = buffer, .len = len, .tag = 1);
	announce->envelope.transfer.frame = frame_of(UDLINK_FRAME_ANNOUNCE, 0, sizeof(*announce));
	announce->length = cpu_to_be64(len);
	inject(&impostor, &packet, offsetof(struct opening, eager) + sizeof(*announce));
	next_header(&impostor);
	EXPECT_EQ(0, counter(impostor.victim, "page_waits"));

	MUST(madvise(buffer, len, MADV_DONTNEED));
	data.header.number = cpu_to_be32(FIRST_NUMBER + 1);
	data.transfer.frame = frame_of(UDLINK_FRAME_DATA, 0, sizeof(data) - sizeof(data.header));
	only_counted(&impostor, &data, sizeof(data), "page_waits", __LINE__);
	EXPECT_TRUE(EVENTUALLY(__atomic_load_n(&buffer[len - TINY], __ATOMIC_RELAXED) == 7));
	EXPECT_EQ(0, counter(impostor.victim, "rx_refused"));
}

TEST(an_unprivileged_endpoint_cannot_forge_packets)
{
	struct test_port port = port_find(FAR);
	struct udlink_options options = options_for(&port);
	struct udlink_endpoint *refused;
	struct impostor impostor;
	struct opening packet;

	become_nobody();
	options.qkey = MESSAGE_QKEY;
	EXPECT_EQ(-EPERM, udlink_open(UDLINK_SERVICE_DATAGRAM, &options, &refused));

	impostor = impostor_open(MESSAGE_QKEY & ~(1U << 31));
	packet = opening_of(&impostor, 7);
	inject(&impostor, &packet, sizeof(packet));
	impostor.to.qkey = MESSAGE_QKEY;
	inject(&impostor, &packet, sizeof(packet));
	EXPECT_EQ(-EPERM, next_of_type(impostor.endpoint, UDLINK_OP_DGRAM_SEND).status);
	EXPECT_TRUE(stays_quiet(impostor.endpoint));
	EXPECT_EQ(0, counter(impostor.victim, "rx_packets"));
}

TEST(a_packet_cut_at_any_length_is_only_counted)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct opening packet = opening_of(&impostor, 1);

	/* An empty packet is no fault: a sender posts one just to get a completion. */
	for (size_t len = 1; len < sizeof(packet); len++)
		if (len != offsetof(struct opening, eager))
			only_counted(&impostor, &packet, len, "rx_malformed", __LINE__);
	EXPECT_EQ(0, counter(impostor.victim, "peers"));
	still_works(impostor.victim);
}

TEST(a_packet_with_a_lie_in_it_is_only_counted)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY), *it = &impostor;

	SPOIL(it, header.version, UDLINK_WIRE_VERSION - 1, "rx_bad_version");
	SPOIL(it, header.version, UDLINK_WIRE_VERSION + 1, "rx_bad_version");
	SPOIL(it, header.to, ~impostor.victim_incarnation, "rx_stale");
	SPOIL(it, header.to_session, cpu_to_be32(77), "rx_stale");
	SPOIL(it, header.flags, UDLINK_HEADER_RESET, "rx_stale");
	SPOIL(it, header.flags, 0, "rx_malformed");
	SPOIL(it, header.path, 200, "rx_malformed");
	SPOIL(it, header.from_session, 0, "rx_malformed");
	SPOIL(it, hello.frame.detail, 0, "rx_malformed");
	SPOIL(it, hello.frame.detail, 4, "rx_malformed");
	SPOIL(it, hello.frame.size, 0, "rx_malformed");
	SPOIL(it, hello.mtu, cpu_to_be16(68), "rx_malformed");
	SPOIL(it, hello.rail.qpn, cpu_to_be32(1), "rx_malformed");
	/* Answers must not be aimed at a third party. */
	SPOIL(it, hello.rail.qpn, cpu_to_be32(0x4321), "rx_malformed");
	SPOIL(it, eager.envelope.transfer.frame.type, 0x7f, "rx_malformed");
	SPOIL(it, eager.envelope.transfer.frame.detail, 0xff, "rx_malformed");
	SPOIL(it, eager.envelope.transfer.frame.size, cpu_to_be16(0xffff), "rx_malformed");
	SPOIL(it, eager.length, cpu_to_be32(0xffffffff), "rx_malformed");
	EXPECT_EQ(0, counter(impostor.victim, "peers"));

	SPOIL(it, eager.length, cpu_to_be32(TINY - 1), "rx_malformed");
	SPOIL(it, eager.length, cpu_to_be32(TINY + 1), "rx_malformed");
	SPOIL(it, eager.segment, cpu_to_be32(0x40000000), "rx_malformed");
	SPOIL(it, eager.envelope.transfer.serial, cpu_to_be64(1ULL << 40), "rx_malformed");
	still_works(impostor.victim);
}

TEST(version_1_is_told_so_and_is_a_clear_error)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct udlink_wire_header heard, answer;

	SPOIL(&impostor, header.version, 1, "rx_bad_version");
	heard = next_header(&impostor);
	EXPECT_EQ(UDLINK_HEADER_RESET, heard.flags);
	EXPECT_EQ(UDLINK_RESET_VERSION, heard.reason);

	start_send(party_to(impostor.victim, impostor.address), TINY, 1, UDLINK_SQE_ACKED);
	heard = next_header(&impostor);
	answer = (struct udlink_wire_header){
		.version = 1,
		.flags = UDLINK_HEADER_RESET,
		.reason = UDLINK_RESET_VERSION,
		.to = heard.from,
		.from = heard.to,
		.to_session = heard.from_session,
	};
	inject(&impostor, &answer, sizeof(answer));
	EXPECT_EQ(-EPROTONOSUPPORT, next_send(impostor.victim).status);
}

TEST(after_a_restart_at_the_same_address_late_packets_are_ignored)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct opening first = opening_of(&impostor, 1), late = opening_of(&impostor, 2), reborn;
	struct udlink_wire_header goodbye = first.header;

	inject(&impostor, &first, sizeof(first));
	receive(impostor.victim, TINY, 1);
	goodbye.flags = UDLINK_HEADER_GOODBYE;
	goodbye.number = cpu_to_be32(FIRST_NUMBER + 1);
	inject(&impostor, &goodbye, sizeof(goodbye));
	ASSERT_TRUE(EVENTUALLY(counter(impostor.victim, "peers") == 0));

	impostor_restart(&impostor);
	reborn = opening_of(&impostor, 3);
	inject(&impostor, &reborn, sizeof(reborn));
	receive(party_to(impostor.victim, impostor.address), TINY, 3);

	late.header.number = cpu_to_be32(FIRST_NUMBER + 1);
	late.eager.envelope.transfer.serial = cpu_to_be64(FIRST_SERIAL + 1);
	only_counted(&impostor, &late, sizeof(late), "rx_stale", __LINE__);
	only_counted(&impostor, &first, sizeof(first), "rx_stale", __LINE__);
}

/* Turns the message into a frame of any type, with plausible fields and a few wild bytes. */
static size_t mutate(struct opening *packet, unsigned int *seed)
{
	static const uint8_t sizes[] = {
		[UDLINK_FRAME_ACK] = sizeof(struct udlink_wire_ack),
		[UDLINK_FRAME_CREDIT] = sizeof(struct udlink_wire_credit),
		[UDLINK_FRAME_EAGER] = sizeof(packet->eager),
		[UDLINK_FRAME_ANNOUNCE] = sizeof(struct udlink_wire_announce),
		[UDLINK_FRAME_GRANT] = sizeof(struct udlink_wire_grant),
		[UDLINK_FRAME_DATA] = sizeof(packet->eager),
		[UDLINK_FRAME_ABORT] = sizeof(struct udlink_wire_transfer),
		[UDLINK_FRAME_OPEN ... UDLINK_FRAME_REFUSE] = sizeof(struct udlink_wire_channel),
		[UDLINK_FRAME_CANCEL] = sizeof(struct udlink_wire_transfer),
		[UDLINK_FRAME_SHUT] = sizeof(struct udlink_wire_transfer),
	};
	uint8_t type = UDLINK_FRAME_ACK + rand_r(seed) % (ARRAY_SIZE(sizes) - UDLINK_FRAME_ACK);
	size_t len = offsetof(struct opening, eager) + sizes[type];

	packet->eager.envelope.transfer.frame = frame_of(type, 0, sizes[type]);
	packet->eager.envelope.transfer.serial = cpu_to_be64(FIRST_SERIAL + rand_r(seed) % 3);
	for (int wild = rand_r(seed) % 3; wild; wild--)
		((uint8_t *)packet)[rand_r(seed) % len] = rand_r(seed);
	return len;
}

static void discard_completions(struct udlink_endpoint *endpoint)
{
	struct udlink_completion done;

	while (MUST(udlink_poll(endpoint, &done, 1)))
		if (done.type == UDLINK_OP_MSG_RECV)
			buffer_free((void *)done.data, done.user_data);
}

TEST(random_frames_in_live_sessions_harm_no_other_peer)
{
	struct impostor impostor = impostor_open(MESSAGE_QKEY);
	struct party honest = party_to(party_open(FAR), address_of(impostor.victim));
	struct party victim = party_to(impostor.victim, address_of(honest)), target = victim;
	void *payload = payload_new(RENDEZVOUS, 0);
	unsigned int seed = 1;

	start_send(honest, RENDEZVOUS, 1, 0);
	PROBE_FINDS(victim, .tag = 1);
	for (int i = 0; i < MUTATIONS; i++) {
		struct opening packet;
		size_t room = i % 32 ? SEGMENTED : TINY / 2;

		/* Each session has a send for grants to name, and a receive for messages. */
		if (i % 16 == 0) {
			ASSERT_TRUE(EVENTUALLY(counter(victim, "rx_packets") >= i));
			discard_completions(impostor.endpoint);
			discard_completions(victim.endpoint);
			impostor_restart(&impostor);
			target = party_to(victim, impostor.address);
			SEND(target, .buffer = payload, .len = RENDEZVOUS);
			RECV(target, .buffer = buffer_new(room), .len = room, .ignore = ALL_BITS,
			     .user_data = room);
		}
		packet = opening_of(&impostor, 0);
		packet.header.number = cpu_to_be32(FIRST_NUMBER + i % 16);
		inject(&impostor, &packet, mutate(&packet, &seed));
	}
	EXPECT_LT(MUTATIONS / 10, counter(victim, "rx_malformed"));
	EXPECT_LT(10, counter(victim, "expected_messages"));

	/* The impostor's operations are still under way, and may end at any time. */
	RECV(victim, .buffer = payload = buffer_new(RENDEZVOUS), .len = RENDEZVOUS, .tag = 1);
	EXPECT_EQ(0, next_send(honest).status);
	EXPECT_TRUE(EVENTUALLY(pattern_matches(payload, RENDEZVOUS, 1)));
}

TEST_HARNESS_MAIN
