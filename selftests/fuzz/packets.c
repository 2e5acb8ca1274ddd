// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Random bytes would never get past a TID or an incarnation. So two sound
 * endpoints talk through a raw UD peer, which passes on their packets, and spoils,
 * cuts, drops and replays some.
 */
#include <fcntl.h>
#include <string.h>

#include "fuzz.h"
#include "message/wire.h"

#define STEPS		300
#define MEMORY		8
/* Where a message packet's headers end, even after an acknowledgement. */
#define HEADERS_SIZE	128

#define RMPP_DATA	1
#define RMPP_FIRST	2
#define RMPP_LAST	4
#define RMPP_PAYLOAD	(UDLINK_MAD_SIZE - offsetof(struct umad_vendor_packet, reserved))

struct packet {
	struct udlink_addr to;
	size_t len;
	uint8_t bytes[UDLINK_MAX_MTU];
};

/* All are on one port, so that the peer's address differs from theirs by its QP alone. */
struct middle {
	struct subject *ends[2];
	struct udlink_addr end_addrs[2];
	struct udlink_endpoint *peer;
	struct udlink_addr addr;
	/* No datagram may go to QP1, so a MAD endpoint's own QP sends those. */
	struct udlink_endpoint *to_qp1;
	uint32_t agent;
	uint32_t spoil_one_in;
	struct packet memory[MEMORY];
};

static void send_to_qp1(struct middle *middle, const struct packet *packet)
{
	struct udlink_completion refusals[8];

	udlink_mad_send(middle->to_qp1, &(struct udlink_mad) {
		.to = &packet->to,
		.data = packet->bytes,
		.len = UDLINK_MAD_SIZE,
		.agent = middle->agent,
		.flags = UDLINK_SILENT | UDLINK_SQE_KEEP_TID,
	});
	udlink_poll(middle->to_qp1, refusals, 8);
}

static void inject(struct middle *middle, const struct packet *packet)
{
	score.inputs++;
	if (packet->to.qpn == 1)
		send_to_qp1(middle, packet);
	else
		udlink_dgram_send(middle->peer, &packet->to, packet->bytes, packet->len,
				  UDLINK_SILENT, 0);
}

static void spoil(struct packet *packet)
{
	size_t headers = ONE_OF(VENDOR_HEADER_SIZE, HEADERS_SIZE, HEADERS_SIZE, UDLINK_MAX_MTU);

	if (one_in(6))
		packet->len = one_in(2) ? dice_below(packet->len + 8) % UDLINK_MAX_MTU :
					  dice_below(UDLINK_MAX_MTU + 1);
	else
		mutate(packet->bytes, min(packet->len, headers));
}

static void pass_on(struct middle *middle, const struct packet *packet)
{
	struct packet *old = &middle->memory[dice_below(MEMORY)];

	if (one_in(middle->spoil_one_in)) {
		struct packet spoilt = one_in(4) && old->len ? *old : *packet;

		if (!one_in(8))
			spoil(&spoilt);
		inject(middle, &spoilt);
		if (one_in(2))
			return;
	}
	inject(middle, packet);
	*old = *packet;
}

/* A HELLO must name the QP that it comes from. */
static void disguise_hello(struct middle *middle, struct packet *packet)
{
	const struct udlink_wire_frame *frame =
		(void *)packet->bytes + sizeof(struct udlink_wire_header);

	for (; (uint8_t *)frame < packet->bytes + packet->len; frame = udlink_wire_next(frame))
		if (frame->type == UDLINK_FRAME_HELLO)
			((struct udlink_wire_hello *)frame)->rails[0].qpn =
				cpu_to_be32(middle->addr.qpn);
}

static void send_segments(struct middle *middle, struct packet *packet)
{
	struct umad_rmpp_hdr *rmpp = &((struct umad_vendor_packet *)packet->bytes)->rmpp_hdr;
	uint32_t count = 1 + dice_below(4), last_len = 4 + dice_below(RMPP_PAYLOAD - 3);

	for (uint32_t number = 1; number <= count; number++) {
		rmpp->rmpp_type = RMPP_DATA;
		rmpp->rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE | (number == 1 ? RMPP_FIRST : 0) |
					 (number == count ? RMPP_LAST : 0);
		rmpp->seg_num = htobe32(number);
		rmpp->paylen_newwin = htobe32(last_len + (count - number) * RMPP_PAYLOAD);
		pass_on(middle, packet);
	}
}

/* QP1 would answer no QP but the one that asked, so the peer itself is the other side. */
static void reflect_mad(struct middle *middle, struct packet *packet)
{
	struct umad_hdr *mad = (struct umad_hdr *)packet->bytes;

	mad->method = ONE_OF(UMAD_METHOD_GET_RESP, UMAD_METHOD_GET_RESP, UMAD_METHOD_GET);
	if (mad->mgmt_class == TEST_RMPP_CLASS && !one_in(4))
		send_segments(middle, packet);
	else
		pass_on(middle, packet);
}

static void relay(struct middle *middle, const struct udlink_completion *arrival)
{
	enum udlink_service service = middle->ends[0]->service;
	struct packet packet = { .to = arrival->peer, .len = arrival->len };

	memcpy(packet.bytes, arrival->data, arrival->len);
	if (service == UDLINK_SERVICE_MAD)
		return reflect_mad(middle, &packet);
	if (service == UDLINK_SERVICE_MESSAGE)
		disguise_hello(middle, &packet);
	packet.to.qpn = middle->end_addrs[arrival->peer.qpn == middle->end_addrs[0].qpn].qpn;
	pass_on(middle, &packet);
}

static void relay_batch(struct middle *middle)
{
	struct udlink_completion batch[32];
	int count = MUST(udlink_wait(middle->peer, batch, 32, 1000));

	for (int i = 0; i < count; i++)
		if (batch[i].type == UDLINK_CQE_DGRAM)
			relay(middle, &batch[i]);
}

/* Each end takes the peer for the other. One that has given it up gets it anew. */
static void aim_at_peer(struct middle *middle, bool side)
{
	struct subject *end = middle->ends[side];
	struct udlink_msg_peer other;

	end->partner = middle->addr;
	if (end->service != UDLINK_SERVICE_MESSAGE)
		return;
	other = subject_as_peer(middle->ends[!side]);
	((struct udlink_wire_address *)&other.address)->rail.qpn = cpu_to_be32(middle->addr.qpn);
	subject_add_peer(end, other);
}

static void middle_open(struct middle *middle, enum udlink_service service)
{
	const struct test_port *port = &ports[NEAR];
	struct udlink_options options = options_for(port);

	options.poll_us = 0;
	options.sq_entries = 32;
	options.cq_entries = 64;
	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	if (service == UDLINK_SERVICE_MAD) {
		middle->to_qp1 = endpoint_open_with(UDLINK_SERVICE_MAD, &options);
		middle->agent = agent_client(middle->to_qp1, UDLINK_AGENT_ALT_QP);
	}
	if (service != UDLINK_SERVICE_DATAGRAM)
		options.qkey = service == UDLINK_SERVICE_MAD ? QP1_QKEY : UDLINK_WIRE_QKEY;
	middle->peer = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	middle->addr = endpoint_addr(middle->peer, port);
	middle->spoil_one_in = ONE_OF(2, 4, 16);

	for (int side = 0; side < 2; side++) {
		middle->ends[side] = subject_open(port, setup_for(service), O_RDWR);
		middle->end_addrs[side] = raw_addr(&middle->ends[side]->raw, port);
	}
	aim_at_peer(middle, 0);
	aim_at_peer(middle, 1);
}

void fuzz_packets(enum udlink_service service)
{
	struct middle middle = {};
	struct entry entry = {};

	middle_open(&middle, service);
	for (int i = 0; i < STEPS; i++) {
		bool side = one_in(2);

		do {
			entry_make(middle.ends[side], &entry);
			subject_submit(middle.ends[side], &entry);
		} while (!one_in(3));
		subject_turn(middle.ends[side], 0);
		relay_batch(&middle);
		if (one_in(8))
			aim_at_peer(&middle, side);
	}

	for (int side = 0; side < 2; side++) {
		subject_audit(middle.ends[side]);
		subject_close(middle.ends[side]);
	}
	udlink_close(middle.peer);
	if (middle.to_qp1)
		udlink_close(middle.to_qp1);
}
