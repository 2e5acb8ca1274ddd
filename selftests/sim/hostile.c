// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Damaged and forged packets. The sanitizers watch over these cases. */
#include "sim.h"

/* Damage goes where the headers are. */
#define DAMAGE_REACH	160

static u64 forgeries;

static struct packet *damaged_copy(struct packet *packet, u32 from)
{
	static const u8 values[] = { 0, 1, 2, 4, 0x7f, 0x80, 0xff };
	u32 size = packet->size;
	struct packet *copy;
	u8 *byte;

	if (chance(100))
		packet->size = random_below(size);
	copy = packet_copy(packet);
	packet->size = size;

	for (u32 i = random_below(3); copy->size > from && i < 3; i++) {
		byte = &copy->bytes[from + random_below(min(copy->size - from, DAMAGE_REACH))];
		*byte = chance(500) ? *byte ^ BIT(random_below(8)) :
				      values[random_below(ARRAY_SIZE(values))];
	}
	forgeries++;
	return copy;
}

/* An outsider may know all but our incarnation, or all but the peer's address. */
static bool forge_from_outside(struct packet *packet)
{
	struct udlink_wire_header *header;
	struct packet *copy;

	if (packet->from->index == 2 || packet->to->index == 2)
		return false;
	copy = damaged_copy(packet, sizeof(*header));
	header = (void *)copy->bytes;
	copy->source = rail_address(world.nodes[2], 0);
	if (copy->size >= sizeof(*header)) {
		header->flags = random_below(256);
		header->to ^= chance(500);
	}
	packet_deliver(copy, 0);
	return false;
}

static u64 rejected(const struct node *node)
{
	return node->stats[UDLINK_C_RX_MALFORMED] + node->stats[UDLINK_C_RX_STALE];
}

static void outsider_gets_a_counter_and_no_more(void)
{
	struct node *a = node_create((struct node_options){});
	struct node *b = node_create((struct node_options){});

	node_create((struct node_options){});
	exchange(a, b, 8);
	world_settle();
	forgeries = 0;
	world.intercept = forge_from_outside;
	for (u32 i = 0; i < 300; i++) {
		exchange(a, b, random_below(100));
		exchange(b, a, random_below(100000));
	}
	world_settle();
	CHECK(forgeries > 1000 && rejected(a) + rejected(b) == forgeries);
}

static bool forge_from_inside(struct packet *packet)
{
	if (chance(100))
		packet_deliver(damaged_copy(packet, chance(800) ? 32 : 0), 0);
	return false;
}

/*
 * A peer can wreck its own session, but not the endpoint or its memory. Like a slow
 * receiver it can hold up a close, though only for as long as it answers.
 * Return: how many packets were found malformed.
 */
u64 lawless_round(bool (*forge)(struct packet *packet), u32 steps)
{
	struct node_options options = {
		.rails = 1 + random_below(2),
		.mtu = UDLINK_WIRE_MIN_MTU << random_below(5),
		.budget = SZ_64K,
		.timeout = SECOND,
		.channels = 4,
	};
	struct node *nodes[] = { node_create(options), node_create(options) };
	u64 malformed;

	world.lawless = true;
	world.weather = (struct weather){ 20, 20, 20, 100 * US, 20, 20 };
	for (u32 i = 0; i < 4; i++)
		node_insert(nodes[i / 2], nodes[i % 2]);
	world.intercept = forge;
	if (chance(200)) {
		post_tagged(nodes[1], NULL, U64_MAX, SZ_4M);
		send_tagged(nodes[0], nodes[1], U64_MAX, SZ_4M);
	}
	while (steps--)
		traffic_step(nodes, 2);

	node_close(nodes[0]);
	node_close(nodes[1]);
	world_run(10 * SECOND);
	node_cut(nodes[0], true);
	node_cut(nodes[1], true);
	RUN_UNTIL(!nodes[0]->running && !nodes[1]->running, 20 * SECOND);
	malformed = nodes[0]->stats[UDLINK_C_RX_MALFORMED] + nodes[1]->stats[UDLINK_C_RX_MALFORMED];
	world_end();
	return malformed;
}

static void lying_peer_harms_only_its_session(void)
{
	u64 malformed = 0;

	for (forgeries = 0; forgeries < sim_messages;)
		malformed += lawless_round(forge_from_inside, 100);
	sim_note("%llu damaged packets, %llu found malformed", forgeries, malformed);
	CHECK(malformed);
}

static void no_address_leads_to_a_management_qp(void)
{
	struct node *a = node_create((struct node_options){});
	struct node *b = node_create((struct node_options){});
	struct udlink_wire_address address;
	u32 handle;

	udlink_reliable_describe(&b->transfer.reliable, &address);
	for (u32 qpn = 0; qpn < 2; qpn++) {
		address.rail.qpn = cpu_to_be32(qpn);
		CHECK(udlink_peer_insert(&a->transfer.reliable, &address, &handle) == -EINVAL);
	}

	/* Nor can a known peer be moved by naming it with another QP. */
	exchange(a, b, 8);
	address.rail = rail_address(a, 0);
	CHECK(udlink_peer_insert(&a->transfer.reliable, &address, &handle) == -EADDRINUSE);
}

const struct sim_case hostile_cases[] = {
	CASE(outsider_gets_a_counter_and_no_more),
	CASE(lying_peer_harms_only_its_session),
	CASE(no_address_leads_to_a_management_qp),
	{}
};
