// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A message endpoint's life and rounds, and the protocol's memory and counters. */
#include <linux/random.h>
#include <linux/slab.h>

#include "message/internal.h"

#define UDLINK_MSG_TIMEOUT	(30ULL * NSEC_PER_SEC)
/* Leaves time for the goodbyes before the endpoint stops waiting for us. */
#define UDLINK_MSG_LINGER	(1500ULL * NSEC_PER_MSEC)
#define UDLINK_MSG_STARVED_WAIT	(2 * NSEC_PER_MSEC)
/* The protocol copes with a failure, so a peer's traffic must not call the OOM killer. */
#define UDLINK_MSG_GFP		(GFP_KERNEL_ACCOUNT | __GFP_NOWARN | __GFP_RETRY_MAYFAIL)

static_assert(UDLINK_WIRE_RAILS == UDLINK_MAX_RAILS);
static_assert(UDLINK_WIRE_MAX_MTU == UDLINK_MAX_MTU);
static_assert(UDLINK_WIRE_TINY == UDLINK_INLINE_MAX);
static_assert(UDLINK_WIRE_SHORT == UDLINK_MSG_SLOT_MAX);
static_assert(UDLINK_WIRE_HANDLERS == UDLINK_MSG_MAX_HANDLERS);

/* kmalloc() would round a peer up past what it may cost. */
static struct kmem_cache *udlink_peer_cache;

static const enum udlink_counter_id udlink_msg_counters[UDLINK_STATS] = {
	[UDLINK_STAT_RETRANSMITS]	= UDLINK_C_RETRANSMITS,
	[UDLINK_STAT_PROBES]		= UDLINK_C_PROBES,
	[UDLINK_STAT_ACKS]		= UDLINK_C_ACKS,
	[UDLINK_STAT_FAILOVERS]		= UDLINK_C_FAILOVERS,
	[UDLINK_STAT_OUT_OF_ORDER]	= UDLINK_C_RX_OUT_OF_ORDER,
	[UDLINK_STAT_DUPLICATES]	= UDLINK_C_RX_DUPLICATES,
	[UDLINK_STAT_MALFORMED]		= UDLINK_C_RX_MALFORMED,
	[UDLINK_STAT_STALE]		= UDLINK_C_RX_STALE,
	[UDLINK_STAT_BAD_VERSION]	= UDLINK_C_RX_BAD_VERSION,
	[UDLINK_STAT_REFUSED]		= UDLINK_C_RX_REFUSED,
	[UDLINK_STAT_CREDIT_WAITS]	= UDLINK_C_CREDIT_WAITS,
	[UDLINK_STAT_PEERS]		= UDLINK_C_PEERS,
	[UDLINK_STAT_PEER_FAILURES]	= UDLINK_C_PEER_FAILURES,
	[UDLINK_STAT_LANE_CONNECTS]	= UDLINK_C_RC_CONNECTS,
	[UDLINK_STAT_LANE_EVICTIONS]	= UDLINK_C_RC_EVICTIONS,
	[UDLINK_STAT_LANE_FAILURES]	= UDLINK_C_RC_FAILURES,
	[UDLINK_STAT_LANE_PIN_FAILURES]	= UDLINK_C_RC_PIN_FAILURES,
	[UDLINK_STAT_LANE_FALLBACKS]	= UDLINK_C_RC_FALLBACKS,
	[UDLINK_STAT_LANE_READ_BYTES]	= UDLINK_C_RC_READ_BYTES,
	[UDLINK_STAT_LANE_EXPOSED_BYTES] = UDLINK_C_RC_EXPOSED_BYTES,
	[UDLINK_STAT_EXPECTED]		= UDLINK_C_EXPECTED_MESSAGES,
	[UDLINK_STAT_EXPECTED_BYTES]	= UDLINK_C_EXPECTED_BYTES,
	[UDLINK_STAT_UNEXPECTED]	= UDLINK_C_UNEXPECTED_MESSAGES,
	[UDLINK_STAT_UNEXPECTED_BYTES]	= UDLINK_C_UNEXPECTED_BYTES,
	[UDLINK_STAT_EAGER]		= UDLINK_C_EAGER_MESSAGES,
	[UDLINK_STAT_EAGER_BYTES]	= UDLINK_C_EAGER_BYTES,
	[UDLINK_STAT_RENDEZVOUS]	= UDLINK_C_RENDEZVOUS_MESSAGES,
	[UDLINK_STAT_RENDEZVOUS_BYTES]	= UDLINK_C_RENDEZVOUS_BYTES,
};

void udlink_host_count(struct udlink_proto *proto, u32 rail, enum udlink_stat stat, s64 amount)
{
	udlink_count_add(&udlink_msg_of(proto)->ep->rails[rail]->tally, udlink_msg_counters[stat],
			 amount);
}

void *udlink_host_alloc(struct udlink_proto *proto, size_t size)
{
	udlink_count(udlink_ep_tally(udlink_msg_of(proto)->ep), UDLINK_C_MSG_ALLOCATIONS);
	return kvmalloc(size, UDLINK_MSG_GFP);
}

void udlink_host_free(struct udlink_proto *proto, void *memory)
{
	kvfree(memory);
}

struct udlink_peer *udlink_host_alloc_peer(struct udlink_proto *proto)
{
	return kmem_cache_alloc(udlink_peer_cache, UDLINK_MSG_GFP);
}

void udlink_host_free_peer(struct udlink_proto *proto, struct udlink_peer *peer)
{
	kmem_cache_free(udlink_peer_cache, peer);
}

static int udlink_msg_open(struct udlink_ep *ep, const struct udlink_setup *setup)
{
	struct udlink_proto_config config = {
		.incarnation = get_random_u64(),
		.secret = get_random_u64(),
		.timeout = UDLINK_MSG_TIMEOUT,
		.budget = UDLINK_PROTO_BUDGET,
		.announcements = UDLINK_PROTO_ANNOUNCEMENTS,
		.eager_limit = UDLINK_PROTO_EAGER_LIMIT,
		.mtu = UDLINK_MAX_MTU,
		.lanes = UDLINK_PROTO_LANES,
		.lane_calm = UDLINK_PROTO_LANE_CALM,
	};
	struct udlink_msg_service *msg = kzalloc(sizeof(*msg), GFP_KERNEL_ACCOUNT);
	int err;

	if (!msg)
		return -ENOMEM;
	ep->service = msg;
	msg->ep = ep;
	msg->sl = setup->sl;
	msg->traffic_class = setup->traffic_class;
	udlink_pager_init(&msg->pager);
	udlink_rc_init(&msg->rc);
	xa_init_flags(&msg->regions, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);

	err = udlink_proto_init(&msg->proto, &config);
	if (err)
		return err;
	msg->has_proto = true;
	return udlink_links_open(msg);
}

static void udlink_msg_close(struct udlink_ep *ep, int error)
{
	struct udlink_msg_service *msg = ep->service;

	udlink_proto_close(&msg->proto, error, ep->now + UDLINK_MSG_LINGER);
}

static u64 udlink_msg_progress(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;
	u64 deadline;

	msg->starved = false;
	if (likely(!ep->closing)) {
		udlink_msg_ops_resume(msg);
		udlink_msg_deliver_handlers(msg);
	} else if (!msg->proto.closing) {
		udlink_msg_close(ep, -ESHUTDOWN);
	}

	udlink_rc_poll(msg);
	deadline = udlink_proto_progress(&msg->proto, ep->now);
	udlink_rc_tidy(msg);
	/* A peer that has just failed may have held others of its handler messages back. */
	if (likely(!ep->closing))
		udlink_msg_deliver_handlers(msg);
	udlink_buffers_end_round(msg);
	if (unlikely(msg->starved))
		deadline = min(deadline, ep->now + UDLINK_MSG_STARVED_WAIT);
	return min(deadline, udlink_pager_watch(msg));
}

static void udlink_msg_rail_events(struct udlink_rail *rail, unsigned long events)
{
	udlink_links_refresh(udlink_rail_ep(rail)->service);
}

static enum udlink_linger udlink_msg_linger(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;
	unsigned int i;

	/* The last packet may be the one that lets a peer finish its own close. */
	for (i = 0; i < ep->nr_rails; i++)
		if (ep->rails[i]->attached && udlink_qp_sending(ep->rails[i]->qp))
			return UDLINK_LINGER_SENDS;
	return udlink_proto_closed(&msg->proto) ? UDLINK_LINGER_NO : UDLINK_LINGER_SENDS;
}

static void udlink_msg_stop(struct udlink_ep *ep, int error)
{
	struct udlink_msg_service *msg = ep->service;

	if (!msg || !msg->has_proto)
		return;
	udlink_msg_close(ep, error);
	udlink_proto_abandon(&msg->proto);
}

static void udlink_msg_free(struct udlink_ep *ep)
{
	struct udlink_msg_service *msg = ep->service;

	if (!msg)
		return;
	udlink_pager_destroy(&msg->pager);
	udlink_rc_destroy(&msg->rc);
	if (msg->has_proto)
		udlink_proto_destroy(&msg->proto);
	udlink_regions_destroy(msg);
	kfree(msg);
}

const struct udlink_service_ops udlink_message_service = {
	.id = UDLINK_SERVICE_MESSAGE,
	.name = "message",
	.routes_itself = true,
	.defaults = {
		.sq_entries = 128,
		.cq_entries = 256,
		.max_sends = 65536,
		.max_recvs = 262144,
		.rx_depth = 384,
	},
	.slot_size = UDLINK_MSG_SLOT_MAX,
	.op_size = sizeof(struct udlink_msg_op),
	.opdefs = udlink_msg_opdefs,
	.nr_opdefs = ARRAY_SIZE(udlink_msg_opdefs),
	.open = udlink_msg_open,
	.progress = udlink_msg_progress,
	.cancel = udlink_msg_op_cancel,
	.release = udlink_msg_op_release,
	.rail_events = udlink_msg_rail_events,
	.rail_detach = udlink_link_detach,
	.linger = udlink_msg_linger,
	.stop = udlink_msg_stop,
	.free = udlink_msg_free,
	.ioctl = udlink_msg_ioctl,
};

int udlink_message_init(void)
{
	udlink_peer_cache = kmem_cache_create("udlink_peer", udlink_peer_size, 0, SLAB_ACCOUNT,
					      NULL);
	return udlink_peer_cache ? 0 : -ENOMEM;
}

void udlink_message_exit(void)
{
	kmem_cache_destroy(udlink_peer_cache);
}
