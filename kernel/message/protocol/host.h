/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What the protocol needs from its host: the message service in the kernel, or
 * the simulator. None of these calls back in, except where it says so.
 * Those for lanes are in lane.h.
 */
#ifndef UDLINK_PROTOCOL_HOST_H
#define UDLINK_PROTOCOL_HOST_H

#include "lane.h"
#include "protocol.h"

enum udlink_stat {
	UDLINK_STAT_RETRANSMITS,
	UDLINK_STAT_PROBES,
	UDLINK_STAT_ACKS,
	UDLINK_STAT_FAILOVERS,
	UDLINK_STAT_OUT_OF_ORDER,
	UDLINK_STAT_DUPLICATES,
	UDLINK_STAT_MALFORMED,
	UDLINK_STAT_STALE,
	UDLINK_STAT_BAD_VERSION,
	UDLINK_STAT_REFUSED,
	UDLINK_STAT_CREDIT_WAITS,
	UDLINK_STAT_PEERS,
	UDLINK_STAT_PEER_FAILURES,
	UDLINK_STAT_LANE_CONNECTS,
	UDLINK_STAT_LANE_EVICTIONS,
	UDLINK_STAT_LANE_FAILURES,
	UDLINK_STAT_LANE_PIN_FAILURES,
	UDLINK_STAT_LANE_FALLBACKS,
	UDLINK_STAT_LANE_READ_BYTES,
	UDLINK_STAT_LANE_EXPOSED_BYTES,
	/* Each count of messages is followed by the count of their bytes. */
	UDLINK_STAT_EXPECTED,
	UDLINK_STAT_EXPECTED_BYTES,
	UDLINK_STAT_UNEXPECTED,
	UDLINK_STAT_UNEXPECTED_BYTES,
	UDLINK_STAT_EAGER,
	UDLINK_STAT_EAGER_BYTES,
	UDLINK_STAT_RENDEZVOUS,
	UDLINK_STAT_RENDEZVOUS_BYTES,
	UDLINK_STATS,
};

/* What concerns no single rail is counted on rail 0. */
void udlink_host_count(struct udlink_proto *proto, u32 rail,
		       enum udlink_stat stat, s64 amount);

/* Allocation may fail at any time. Freeing NULL does nothing. */
void *udlink_host_alloc(struct udlink_proto *proto, size_t size);
void udlink_host_free(struct udlink_proto *proto, void *memory);
struct udlink_peer *udlink_host_alloc_peer(struct udlink_proto *proto);
void udlink_host_free_peer(struct udlink_proto *proto,
			   struct udlink_peer *peer);

/*
 * The buffer for the rail's next packet: the same one until it is transmitted.
 * After NULL, the host calls udlink_proto_progress() when there is room again.
 * Both are called only for a rail that is up.
 */
void *udlink_host_packet(struct udlink_proto *proto, u32 rail);
void udlink_host_transmit(struct udlink_proto *proto, u32 rail,
			  const struct udlink_wire_rail *to, u32 size);

/*
 * The program's memory, for messages that are not short. With a NULL buffer
 * these only make sure that the range is present, and a write may spoil it.
 *
 * Return: 0; -EAGAIN if the host will resume the operation once the memory is
 * back; -ENOMEM to be asked again soon; or an error that ends the operation.
 */
int udlink_host_read(struct udlink_proto *proto, void *owner, u64 offset,
		     void *buffer, u32 size);
int udlink_host_write(struct udlink_proto *proto, struct udlink_posted *posted,
		      u64 offset, const void *buffer, u32 size);

/*
 * Each operation completes once. A receive that succeeds hands over @in, which
 * the host gives to udlink_incoming_free(), at once or later. One that fails
 * has @in only if it had matched.
 */
void udlink_host_sent(struct udlink_proto *proto, void *owner, int status);
void udlink_host_received(struct udlink_proto *proto,
			  struct udlink_posted *posted,
			  struct udlink_incoming *in, int status);

#endif
