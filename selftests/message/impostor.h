/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A privileged datagram endpoint that plays the peer of a message endpoint, its victim. */
#ifndef MESSAGE_IMPOSTOR_H
#define MESSAGE_IMPOSTOR_H

#include "party.h"

/* The simulator's shim has its own, which does the same. */
#undef ARRAY_SIZE
#include "message/wire.h"

#define FIRST_SERIAL	((uint64_t)UDLINK_WIRE_FIRST)
#define FIRST_NUMBER	((uint32_t)UDLINK_WIRE_FIRST)

struct impostor {
	struct udlink_endpoint *endpoint;
	struct udlink_msg_address address;
	struct party victim;
	struct udlink_addr to;
	__be64 victim_incarnation;
};

/* The first packet of a session, with a whole message in it. */
struct opening {
	struct udlink_wire_header header;
	struct {
		struct udlink_wire_frame frame;
		__be16 mtu;
		__be16 flags;
		__be32 first_session;
		__be32 last_session;
		__be32 mark;
		struct udlink_wire_rail rail;
	} __packed hello;
	struct {
		struct udlink_wire_envelope envelope;
		__be32 length;
		__be32 segment;
		uint8_t payload[TINY];
	} __packed eager;
} __packed;

static_assert(sizeof(((struct opening *)NULL)->hello) ==
	      sizeof(struct udlink_wire_hello) + sizeof(struct udlink_wire_rail));

static inline struct udlink_wire_address *wire_address(struct udlink_msg_address *address)
{
	return (struct udlink_wire_address *)address->bytes;
}

struct impostor impostor_for(struct party victim, uint32_t qkey);
/* With a new victim. */
struct impostor impostor_open(uint32_t qkey);
/* It becomes another endpoint, at the same QP. */
void impostor_restart(struct impostor *impostor);
struct udlink_wire_frame frame_of(uint8_t type, uint8_t detail, size_t size);
struct opening opening_of(struct impostor *impostor, uint64_t tag);
void inject(struct impostor *impostor, const void *packet, size_t len);
/* What the victim sends next, passing over empty packets. */
struct udlink_completion next_packet(struct impostor *impostor);

#endif
