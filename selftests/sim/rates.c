// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Long messages over UD, on links of 400 Gb/s with a round trip of 20 us, through a switch.
 * The nodes take no time for a packet. The benchmark reads the numbers that begin the notes.
 */
#include "sim.h"

#define PS_PER_BYTE	20
#define PORT_QUEUE	SZ_4M
#define MARK_FROM	SZ_256K
#define WARM_UP		MS

struct shares {
	double total;		/* of the payload that a full link would carry, in percent */
	double least;		/* of an equal part of the total */
	double queue;		/* the mean, in bytes */
};

static struct node *fast_node(u32 mtu)
{
	struct node *node = node_create((struct node_options){ .mtu = mtu, .no_rc = true });

	node->rails[0].ps_per_byte = PS_PER_BYTE;
	return node;
}

/* All @senders start at once, each with a message that outlasts the run. */
static struct shares gather(u32 senders, u32 mtu, u64 duration)
{
	struct receive **receives = world_alloc(senders * sizeof(*receives));
	u64 *before = world_alloc(senders * sizeof(*before)), total = 0, least = U64_MAX;
	u32 segment = udlink_wire_segment_size(mtu);
	u32 packet = segment + sizeof(struct udlink_wire_header) + sizeof(struct udlink_wire_data);
	struct fabric_switch *the_switch = &world.fabric_switch;
	struct node *hub = fast_node(mtu), *sender;

	the_switch->queue = the_switch->queue ?: PORT_QUEUE;
	for (u32 i = 0; i < senders; i++) {
		sender = fast_node(mtu);
		receives[i] = post_tagged(hub, sender, 1, BIT_ULL(32));
		send_tagged(sender, hub, 1, BIT_ULL(32));
	}
	world_run(WARM_UP);
	for (u32 i = 0; i < senders; i++)
		before[i] = receives[i]->written;
	the_switch->packets = 0;
	the_switch->queued = 0;
	the_switch->drops = 0;

	world_run(duration);
	for (u32 i = 0; i < senders; i++) {
		total += receives[i]->written - before[i];
		least = min(least, receives[i]->written - before[i]);
	}
	return (struct shares){
		100.0 * total / segment * (packet + LINK_HEADERS) * PS_PER_BYTE / 1000 / duration,
		100.0 * least * senders / total, (double)the_switch->queued / the_switch->packets,
	};
}

static void expect_rate(u32 mtu, u32 loss, double percent)
{
	struct shares shares;

	world.weather.loss = loss;
	shares = gather(1, mtu, 2 * MS);
	sim_note("%.1f%% of the link", shares.total);
	CHECK(shares.total >= percent && (loss || !world_total(UDLINK_C_RETRANSMITS)));
}

static void one_peer_fills_400g_at_mtu_4096(void)
{
	expect_rate(4096, 0, 95);
}

static void one_peer_fills_400g_at_mtu_1024(void)
{
	expect_rate(1024, 0, 95);
}

static void lossy_400g_at_mtu_4096(void)
{
	expect_rate(4096, 10, 90);
}

static void lossy_400g_at_mtu_1024(void)
{
	expect_rate(1024, 10, 90);
}

static void thousand_senders_share_400g(void)
{
	struct shares shares = gather(1000, 4096, 8 * MS);

	sim_note("%.1f%% of the link", shares.total);
	sim_note("%.1f%% of an equal share for the slowest", shares.least);
	CHECK(shares.total >= 90 && shares.least >= 80);
	CHECK(world.nodes[0]->rails[0].depth == DEEPEST_QUEUE);
}

static void shallow_switch_starves_no_sender(void)
{
	struct shares shares;

	world.fabric_switch.queue = SZ_256K;
	shares = gather(16, 4096, 4 * MS);
	sim_note("%.1f%% of the link, the slowest %.1f%% of its share, and %.1f%% dropped", shares.total,
		 shares.least, 100.0 * world.fabric_switch.drops / world.fabric_switch.packets);
	CHECK(shares.total >= 90 && shares.least >= 50);
}

static void marks_keep_the_queue_short(void)
{
	struct shares unmarked = gather(8, 4096, 2 * MS), marked;

	world_end();
	world.fabric_switch.mark_from = MARK_FROM;
	marked = gather(8, 4096, 4 * MS);
	sim_note("%.0f KiB in the queue, and %.0f with no marks; %.1f%% of the link, the slowest %.1f%%",
		 marked.queue / 1024, unmarked.queue / 1024, marked.total, marked.least);
	CHECK(marked.queue < MARK_FROM && unmarked.queue > 4 * MARK_FROM);
	CHECK(marked.total >= 90 && marked.least >= 70 && !world.fabric_switch.drops);
}

static void sixty_newcomers_fit_in_a_receive_queue(void)
{
	struct node *hub = fast_node(4096), *sender;

	hub->stalled_until = 150 * US;
	for (u32 i = 0; i < 60; i++) {
		sender = fast_node(4096);
		for (u32 j = 0; j < 30; j++)
			send_tagged(sender, hub, 1, 8);
	}
	world_settle();
	CHECK(hub->stats[UDLINK_C_UNEXPECTED_MESSAGES] == 60 * 30 && !hub->rails[0].overflows);
}

static void receive_queue_shrinks_with_its_load(void)
{
	struct node *a = fast_node(4096), *b = fast_node(4096);

	exchange(a, b, SZ_32M);
	CHECK(b->rails[0].depth == DEEPEST_QUEUE && a->rails[0].depth == RECEIVE_QUEUE);
	for (u32 i = 0; i < 16000; i++)
		exchange(a, b, 8);
	CHECK(b->rails[0].depth == RECEIVE_QUEUE);
}

static bool lose_acks(struct packet *packet)
{
	if (packet->from->index != 1)
		return false;
	packet_free(packet);
	return true;
}

/* Far more packets go unacknowledged than an acknowledgement has bits for. */
static void lost_acknowledgements_cause_no_retransmission(void)
{
	struct node *a = fast_node(1024), *b = fast_node(1024);
	struct receive *receive = post_tagged(b, a, 1, SZ_32M);

	send_tagged(a, b, 1, SZ_32M);
	RUN_UNTIL(receive->written > SZ_32M / 2, SECOND);
	world.intercept = lose_acks;
	world_run(100 * US);
	CHECK(node_stream(a, b)->peer.paths->in_flight > 4 * UDLINK_WIRE_SPAN);
	world.intercept = NULL;
	world_settle();
	CHECK(!receive->op.status && !a->stats[UDLINK_C_RETRANSMITS]);
}

const struct sim_case rate_cases[] = {
	CASE(one_peer_fills_400g_at_mtu_4096),
	CASE(one_peer_fills_400g_at_mtu_1024),
	CASE(lossy_400g_at_mtu_4096),
	CASE(lossy_400g_at_mtu_1024),
	CASE(thousand_senders_share_400g),
	CASE(shallow_switch_starves_no_sender),
	CASE(marks_keep_the_queue_short),
	CASE(sixty_newcomers_fit_in_a_receive_queue),
	CASE(receive_queue_shrinks_with_its_load),
	CASE(lost_acknowledgements_cause_no_retransmission),
	{}
};
