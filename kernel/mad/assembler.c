// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RMPP on our own QP: the receiver. A message's buffer grows with what has come, whatever
 * its sender announced. A transfer is remembered after its end, to answer late segments.
 */
#include <linux/jhash.h>

#include "mad/mad.h"

/* Under way and remembered together. The oldest of the remembered makes room. */
#define UDLINK_MAX_ASSEMBLIES	2048
/* The specification's time for a whole transfer, which we allow for each segment. */
#define UDLINK_PATIENCE_NS	(40ULL * NSEC_PER_SEC)
#define UDLINK_MEMORY_NS	(10ULL * NSEC_PER_SEC)

struct udlink_assembly {
	struct udlink_table_node by_tid;
	struct list_head by_age;
	u64 expires;
	struct udlink_addr from;
	struct udlink_rmpp_receiver receiver;
	struct udlink_long_mad *message;	/* NULL once it is whole */
};

/* What tells one transfer from another with its TID, but for a collision that a peer cannot aim at. */
static u32 udlink_assembly_scope(const struct udlink_mad *mad, const struct udlink_addr *from,
				 const struct ib_mad_hdr *hdr)
{
	u32 sender = mad->rail->port->roce ? jhash(from->gid, sizeof(from->gid), mad->secret) : from->lid;

	return jhash_3words(sender, from->qpn, hdr->mgmt_class << 8 | hdr->method, mad->secret);
}

static struct udlink_assembly *udlink_assembly_find(struct udlink_mad *mad,
						    const struct udlink_addr *from,
						    const struct ib_mad_hdr *hdr)
{
	return udlink_table_first(&mad->assemblies, be64_to_cpu(hdr->tid),
				  udlink_assembly_scope(mad, from, hdr), struct udlink_assembly, by_tid);
}

static void udlink_assembly_free(struct udlink_mad *mad, struct udlink_assembly *assembly)
{
	udlink_table_remove(&mad->assemblies, &assembly->by_tid);
	list_del(&assembly->by_age);
	mad->nr_assemblies--;
	udlink_long_free(mad, assembly->message);
	udlink_account_free(&mad->ep->account, assembly, sizeof(*assembly));
}

static struct udlink_assembly *udlink_assembly_oldest(struct list_head *list)
{
	return list_first_entry_or_null(list, struct udlink_assembly, by_age);
}

static void udlink_assembly_keep(struct udlink_mad *mad, struct udlink_assembly *assembly)
{
	bool whole = udlink_rmpp_whole(&assembly->receiver);

	assembly->expires = mad->ep->now + (whole ? UDLINK_MEMORY_NS : UDLINK_PATIENCE_NS);
	list_move_tail(&assembly->by_age, whole ? &mad->assembled : &mad->assembling);
	udlink_ep_progress_by(mad->ep, assembly->expires);
}

static struct udlink_assembly *udlink_assembly_create(struct udlink_mad *mad,
						      const struct udlink_addr *from,
						      const struct ib_mad_hdr *hdr)
{
	struct udlink_assembly *assembly;

	if (mad->nr_assemblies == UDLINK_MAX_ASSEMBLIES) {
		if (list_empty(&mad->assembled))
			return NULL;
		udlink_assembly_free(mad, udlink_assembly_oldest(&mad->assembled));
	}
	assembly = udlink_account_zalloc(&mad->ep->account, sizeof(*assembly));
	if (!assembly)
		return NULL;

	assembly->from = *from;
	udlink_rmpp_receiver_init(&assembly->receiver, ib_get_mad_data_offset(hdr->mgmt_class));
	INIT_LIST_HEAD(&assembly->by_age);
	udlink_table_add(&mad->assemblies, &assembly->by_tid, be64_to_cpu(hdr->tid),
			 udlink_assembly_scope(mad, from, hdr));
	mad->nr_assemblies++;
	return assembly;
}

/* Returns 0 or the status to end the transfer with. */
static u8 udlink_assembly_add(struct udlink_mad *mad, struct udlink_assembly *assembly,
			      const struct udlink_rmpp_packet *data)
{
	u64 room = udlink_rmpp_room_for(&assembly->receiver, data);

	if (!room)
		return 0;
	if (udlink_long_grow(mad, &assembly->message, room))
		return UDLINK_RMPP_NO_RESOURCES;
	return udlink_rmpp_take_data(&assembly->receiver, data, assembly->message->bytes);
}

static void udlink_assembler_refuse(struct udlink_mad *mad, const struct udlink_addr *to,
				    const struct udlink_rmpp_packet *cause, u8 status)
{
	struct udlink_rmpp_packet packet;

	udlink_count(&mad->rail->tally, status == UDLINK_RMPP_NO_RESOURCES ||
					status == UDLINK_RMPP_TOO_LONG ? UDLINK_C_RX_DROPPED :
									 UDLINK_C_RX_MALFORMED);
	udlink_rmpp_write_end(&packet, cause, true, status);
	udlink_segment_send(mad, to, &packet);
}

struct udlink_long_mad *udlink_assembler_take(struct udlink_mad *mad, const struct udlink_addr *from,
					      const struct udlink_rmpp_packet *data, u8 status,
					      bool awaited)
{
	struct udlink_assembly *assembly = udlink_assembly_find(mad, from, (const void *)data);
	struct udlink_long_mad *message;
	struct udlink_rmpp_packet ack;
	u32 before;

	if (!assembly && !(awaited && (status || data->flags & UDLINK_RMPP_FIRST)))
		return ERR_PTR(-ENOENT);
	if (!assembly && !status)
		assembly = udlink_assembly_create(mad, from, (const void *)data);
	if (!assembly) {
		udlink_assembler_refuse(mad, from, data, status ?: UDLINK_RMPP_NO_RESOURCES);
		return ERR_PTR(status ? -EPROTO : -ENOBUFS);
	}

	before = assembly->receiver.have;
	if (!awaited && assembly->message)
		status = UDLINK_RMPP_UNSPECIFIED;
	status = status ?: udlink_assembly_add(mad, assembly, data);
	if (status) {
		udlink_assembler_refuse(mad, from, data, status);
		udlink_assembly_free(mad, assembly);
		return ERR_PTR(status == UDLINK_RMPP_NO_RESOURCES ? -ENOBUFS : -EPROTO);
	}

	if (udlink_rmpp_write_ack(&assembly->receiver, &ack, data))
		udlink_segment_send(mad, from, &ack);
	if (assembly->receiver.have == before)
		return ERR_PTR(-EALREADY);
	udlink_assembly_keep(mad, assembly);
	if (!udlink_rmpp_whole(&assembly->receiver))
		return NULL;

	message = assembly->message;
	message->len = assembly->receiver.len;
	assembly->message = NULL;
	return message;
}

bool udlink_assembler_drop(struct udlink_mad *mad, const struct udlink_addr *from,
			   const struct udlink_rmpp_packet *packet)
{
	struct udlink_assembly *assembly = udlink_assembly_find(mad, from, (const void *)packet);

	if (assembly && assembly->message)
		udlink_assembly_free(mad, assembly);
	return assembly;
}

u64 udlink_assemblers_expire(struct udlink_mad *mad)
{
	struct list_head *lists[] = { &mad->assembling, &mad->assembled };
	struct udlink_assembly *assembly;
	u64 next = UDLINK_NEVER;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(lists); i++) {
		while ((assembly = udlink_assembly_oldest(lists[i])) && assembly->expires <= mad->ep->now) {
			if (assembly->message)
				udlink_assembler_refuse(mad, &assembly->from,
							(const void *)assembly->message->bytes,
							UDLINK_RMPP_TOO_LONG);
			udlink_assembly_free(mad, assembly);
		}
		if (assembly)
			next = min(next, assembly->expires);
	}
	return next;
}

void udlink_assemblers_destroy(struct udlink_mad *mad)
{
	list_splice_init(&mad->assembling, &mad->assembled);
	while (!list_empty(&mad->assembled))
		udlink_assembly_free(mad, udlink_assembly_oldest(&mad->assembled));
	udlink_table_destroy(&mad->assemblies);
}
