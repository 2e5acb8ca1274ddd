// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "impostor.h"

struct impostor impostor_for(struct party victim, uint32_t qkey)
{
	struct test_port port = port_find(FAR);
	struct udlink_options options = options_for(&port);
	struct impostor impostor = { .victim = victim };
	struct udlink_msg_address target = address_of(impostor.victim);
	struct party model = party_open(FAR);

	options.qkey = qkey;
	options.poll_us = 0;
	impostor.endpoint = endpoint_open_with(UDLINK_SERVICE_DATAGRAM, &options);
	impostor.address = address_of(model);
	udlink_close(model.endpoint);
	wire_address(&impostor.address)->rail.qpn =
		cpu_to_be32(endpoint_addr(impostor.endpoint, &port).qpn);

	impostor.victim_incarnation = wire_address(&target)->incarnation;
	impostor.to = port_find(NEAR).addr;
	impostor.to.qpn = be32_to_cpu(wire_address(&target)->rail.qpn);
	memcpy(impostor.to.gid, wire_address(&target)->rail.gid, sizeof(impostor.to.gid));
	return impostor;
}

struct impostor impostor_open(uint32_t qkey)
{
	return impostor_for(party_open(NEAR), qkey);
}

void impostor_restart(struct impostor *impostor)
{
	wire_address(&impostor->address)->incarnation++;
}

struct udlink_wire_frame frame_of(uint8_t type, uint8_t detail, size_t size)
{
	return (struct udlink_wire_frame){ type, detail, cpu_to_be16(size) };
}

struct opening opening_of(struct impostor *impostor, uint64_t tag)
{
	const struct udlink_wire_address *own = wire_address(&impostor->address);
	struct opening packet = {
		.header = {
			.version = UDLINK_WIRE_VERSION,
			.flags = UDLINK_HEADER_NUMBERED | UDLINK_HEADER_ACK_NOW,
			.number = cpu_to_be32(FIRST_NUMBER),
			.to = impostor->victim_incarnation,
			.from = own->incarnation,
			.from_session = cpu_to_be32(1),
		},
		.hello = {
			.frame = frame_of(UDLINK_FRAME_HELLO, 1, sizeof(packet.hello)),
			.mtu = own->mtu,
			.first_session = cpu_to_be32(1),
			.rail = own->rail,
		},
		.eager = {
			.envelope.transfer.frame = frame_of(UDLINK_FRAME_EAGER, 0,
							    sizeof(packet.eager)),
			.envelope.transfer.serial = cpu_to_be64(FIRST_SERIAL),
			.envelope.tag = cpu_to_be64(tag),
			.length = cpu_to_be32(TINY),
		},
	};

	pattern_fill(packet.eager.payload, TINY, tag);
	return packet;
}

void inject(struct impostor *impostor, const void *packet, size_t len)
{
	MUST(udlink_dgram_send(impostor->endpoint, &impostor->to, packet, len, UDLINK_SILENT, 0));
}

struct udlink_completion next_packet(struct impostor *impostor)
{
	struct udlink_completion packet;

	do {
		packet = next_of_type(impostor->endpoint, UDLINK_CQE_DGRAM);
	} while (!packet.len);
	REQUIRE(packet.len >= sizeof(struct udlink_wire_header));
	return packet;
}
