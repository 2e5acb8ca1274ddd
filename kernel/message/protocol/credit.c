// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Credits bound what peers can make us hold: one kind counts messages, the
 * other the bytes of eager ones. While a budget is not used up, each peer has
 * at least the credit it began with, and more as long as the rest of the budget
 * covers it. So we hold at most the budget, plus that least credit per peer.
 */
#include "internal.h"

static const u32 udlink_credit_least[UDLINK_CREDIT_KINDS] = {
	[UDLINK_CREDIT_MESSAGES] = UDLINK_WIRE_MESSAGE_CREDIT,
	[UDLINK_CREDIT_BYTES] = UDLINK_WIRE_BYTE_CREDIT,
};

static const u32 udlink_credit_most[UDLINK_CREDIT_KINDS] = {
	[UDLINK_CREDIT_MESSAGES] = 4096,
	[UDLINK_CREDIT_BYTES] = SZ_1M,
};

/* Packets may carry many messages each, and their sender keeps all until it hears from us. */
static const u32 udlink_credit_step[UDLINK_CREDIT_KINDS] = {
	[UDLINK_CREDIT_MESSAGES] = 127,
	[UDLINK_CREDIT_BYTES] = U32_MAX,
};

#define udlink_for_each_kind(kind) \
	for (kind = 0; kind < UDLINK_CREDIT_KINDS; kind++)

/* Credit cannot be taken back, so most of a budget is left for later peers. */
void udlink_budgets_share(struct udlink_proto *proto)
{
	struct udlink_budget *budget;
	u64 share;
	u32 kind;

	proto->budgets[UDLINK_CREDIT_MESSAGES].limit = proto->config.announcements;
	proto->budgets[UDLINK_CREDIT_BYTES].limit = proto->config.budget;
	udlink_for_each_kind(kind) {
		budget = &proto->budgets[kind];
		share = div_u64(budget->limit, 4 * (proto->live_count ?: 1));
		budget->share = clamp_t(u64, share, udlink_credit_least[kind],
					udlink_credit_most[kind]);
	}
}

static u32 udlink_credit_extra(const struct udlink_peer *peer, u32 kind)
{
	u32 least = udlink_credit_least[kind];

	return max(udlink_credit_left(&peer->rx_credit[kind]), least) - least;
}

/* Add @used and @given to one of the peer's credits, and keep the books. */
static void udlink_credit_move(struct udlink_peer *peer, u32 kind, u32 used,
			       u32 given)
{
	struct udlink_budget *budget = &peer->proto->budgets[kind];

	budget->promised -= udlink_credit_extra(peer, kind);
	peer->rx_credit[kind].used += used;
	peer->rx_credit[kind].limit += given;
	budget->promised += udlink_credit_extra(peer, kind);
}

void udlink_credit_open(struct udlink_peer *peer)
{
	u32 kind;

	udlink_for_each_kind(kind) {
		peer->rx_credit[kind].used = UDLINK_WIRE_FIRST;
		peer->rx_credit[kind].limit = UDLINK_WIRE_FIRST + udlink_credit_least[kind];
		peer->tx_credit[kind] = peer->rx_credit[kind];
	}
}

void udlink_credit_close(struct udlink_peer *peer)
{
	u32 kind;

	udlink_for_each_kind(kind)
		udlink_credit_move(peer, kind,
				   udlink_credit_left(&peer->rx_credit[kind]), 0);
}

/* May the peer send the message @serial, which we have not seen yet? */
bool udlink_credit_allows(const struct udlink_peer *peer, u64 serial,
			  u32 charge)
{
	const struct udlink_credit *credit = peer->rx_credit;
	u32 ahead = credit[UDLINK_CREDIT_MESSAGES].limit - (u32)peer->rx_serial;

	return serial - peer->rx_serial < ahead &&
	       charge <= udlink_credit_left(&credit[UDLINK_CREDIT_BYTES]);
}

void udlink_credit_consume(struct udlink_peer *peer, u32 charge)
{
	udlink_credit_move(peer, UDLINK_CREDIT_MESSAGES, 1, 0);
	if (charge)
		udlink_credit_move(peer, UDLINK_CREDIT_BYTES, charge, 0);
}

/* The credit that the peer may have now. */
static u32 udlink_credit_due(const struct udlink_peer *peer, u32 kind)
{
	const struct udlink_budget *budget = &peer->proto->budgets[kind];
	u64 taken;

	if (budget->held >= budget->limit)
		return 0;
	taken = budget->held + budget->promised - udlink_credit_extra(peer, kind);
	return min_t(u64, budget->share,
		     udlink_credit_least[kind] + budget->limit - min(taken, budget->limit));
}

/* Is renewing the peer's credit worth a packet of its own? */
bool udlink_credit_low(const struct udlink_peer *peer)
{
	u32 kind, due;

	udlink_for_each_kind(kind) {
		due = udlink_credit_due(peer, kind);
		if (udlink_credit_left(&peer->rx_credit[kind]) <
		    due - min(due - due / 2, udlink_credit_step[kind]))
			return true;
	}
	return false;
}

/* Renew the peer's credit, and fill in all but the frame's header. */
void udlink_credit_write(struct udlink_peer *peer,
			 struct udlink_wire_credit *wire)
{
	u32 kind, due, left;

	udlink_for_each_kind(kind) {
		due = udlink_credit_due(peer, kind);
		left = udlink_credit_left(&peer->rx_credit[kind]);
		if (due > left)
			udlink_credit_move(peer, kind, 0, due - left);
		wire->limit[kind] = cpu_to_be32(peer->rx_credit[kind].limit);
	}

	if (!udlink_credit_left(&peer->rx_credit[UDLINK_CREDIT_MESSAGES]) &&
	    list_empty(&peer->idle))
		list_add_tail(&peer->idle, &peer->proto->starved);
}

void udlink_credit_read(struct udlink_peer *peer,
			const struct udlink_wire_credit *wire)
{
	u32 kind, limit;

	udlink_for_each_kind(kind) {
		limit = be32_to_cpu(wire->limit[kind]);
		if (udlink_wire_before(peer->tx_credit[kind].limit, limit))
			peer->tx_credit[kind].limit = limit;
	}
}

/* A starved peer sends nothing to acknowledge, so it gets a reliable frame. */
void udlink_budgets_feed_starved(struct udlink_proto *proto)
{
	struct udlink_budget *budget = &proto->budgets[UDLINK_CREDIT_MESSAGES];
	struct udlink_peer *peer;

	while (!list_empty(&proto->starved) && budget->held < budget->limit) {
		peer = list_first_entry(&proto->starved, struct udlink_peer,
					idle);
		if (!udlink_frame_queue(peer, UDLINK_FRAME_CREDIT, 0))
			return;
		list_del_init(&peer->idle);
	}
}
