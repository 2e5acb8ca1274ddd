// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Query-only endpoints. What the process wrote is never sent: a Get is built anew
 * from the few fields that say what to read, so no key or payload can ride along.
 */
#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

#include "mad/mad.h"

#define UDLINK_SMP_PORT_INFO_EXTENDED		cpu_to_be16(0x0033)
#define UDLINK_SMP_MELLANOX_PORT_INFO		cpu_to_be16(0xff90)
#define UDLINK_PMA_RCV_ERROR_DETAILS		cpu_to_be16(0x0015)
#define UDLINK_PMA_XMIT_DISCARD_DETAILS		cpu_to_be16(0x0016)
#define UDLINK_PMA_EXTENDED_SPEEDS_COUNTERS	cpu_to_be16(0x001f)
#define UDLINK_PMA_XMIT_DATA_SL			cpu_to_be16(0x0036)
#define UDLINK_PMA_RCV_DATA_SL			cpu_to_be16(0x0037)

#define UDLINK_QUERY_CLASS_VERSION	1
#define UDLINK_MAX_SWITCH_PORT		254
/* Where every allowed counter attribute has its PortSelect. */
#define UDLINK_PORT_SELECT		offsetof(struct ib_pma_portcounters, port_select)

static bool udlink_query_smp_allowed(__be16 attribute)
{
	switch (attribute) {
	case IB_SMP_ATTR_NODE_DESC:
	case IB_SMP_ATTR_NODE_INFO:
	case IB_SMP_ATTR_SWITCH_INFO:
	case IB_SMP_ATTR_PORT_INFO:
	case UDLINK_SMP_PORT_INFO_EXTENDED:
	case UDLINK_SMP_MELLANOX_PORT_INFO:
		return true;
	default:
		return false;
	}
}

static bool udlink_query_pma_allowed(__be16 attribute)
{
	switch (attribute) {
	case IB_PMA_CLASS_PORT_INFO:
	case IB_PMA_PORT_COUNTERS:
	case IB_PMA_PORT_COUNTERS_EXT:
	case UDLINK_PMA_RCV_ERROR_DETAILS:
	case UDLINK_PMA_XMIT_DISCARD_DETAILS:
	case UDLINK_PMA_EXTENDED_SPEEDS_COUNTERS:
	case UDLINK_PMA_XMIT_DATA_SL:
	case UDLINK_PMA_RCV_DATA_SL:
		return true;
	default:
		return false;
	}
}

static bool udlink_query_allowed(const struct ib_mad_hdr *hdr)
{
	if (hdr->method != IB_MGMT_METHOD_GET)
		return false;
	if (udlink_mad_class_is_smp(hdr->mgmt_class))
		return udlink_query_smp_allowed(hdr->attr_id);
	return hdr->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && udlink_query_pma_allowed(hdr->attr_id);
}

/* Purely directed, from this port: a LID-routed part could send the reply elsewhere. */
static int udlink_query_copy_path(struct ib_smp *query, const struct ib_smp *asked)
{
	unsigned int hop;

	if (asked->hop_cnt >= IB_SMP_MAX_PATH_HOPS)
		return -EINVAL;
	if (asked->dr_slid != IB_LID_PERMISSIVE || asked->dr_dlid != IB_LID_PERMISSIVE)
		return -EPERM;

	for (hop = 1; hop <= asked->hop_cnt; hop++) {
		if (!asked->initial_path[hop] || asked->initial_path[hop] > UDLINK_MAX_SWITCH_PORT)
			return -EINVAL;
		query->initial_path[hop] = asked->initial_path[hop];
	}
	query->hop_cnt = asked->hop_cnt;
	query->dr_slid = IB_LID_PERMISSIVE;
	query->dr_dlid = IB_LID_PERMISSIVE;
	return 0;
}

static int udlink_query_address(struct udlink_addr *addr, u8 mgmt_class)
{
	switch (mgmt_class) {
	case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE:
		*addr = (struct udlink_addr) { .lid = be16_to_cpu(IB_LID_PERMISSIVE) };
		return 0;
	case IB_MGMT_CLASS_SUBN_LID_ROUTED:
		*addr = (struct udlink_addr) { .lid = addr->lid };
		return addr->lid && addr->lid < be16_to_cpu(IB_MULTICAST_LID_BASE) ? 0 : -EINVAL;
	default:
		/* Another QP would get a packet under QP1's controlled Q_Key. */
		return addr->qpn > 1 ? -EPERM : 0;
	}
}

int udlink_query_rebuild(struct ib_mad *packet, struct udlink_addr *addr)
{
	const struct ib_mad_hdr *asked = &packet->mad_hdr;
	struct ib_mad query = {
		.mad_hdr = {
			.base_version = IB_MGMT_BASE_VERSION,
			.mgmt_class = asked->mgmt_class,
			.class_version = UDLINK_QUERY_CLASS_VERSION,
			.method = IB_MGMT_METHOD_GET,
			/* Only for the completion: a TID of our own goes out. */
			.tid = asked->tid,
			.attr_id = asked->attr_id,
			.attr_mod = asked->attr_mod,
		},
	};
	int err = 0;

	if (!udlink_query_allowed(asked))
		return -EPERM;

	if (asked->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		err = udlink_query_copy_path((struct ib_smp *)&query, (struct ib_smp *)packet);
	else if (asked->mgmt_class == IB_MGMT_CLASS_PERF_MGMT &&
		 asked->attr_id != IB_PMA_CLASS_PORT_INFO)
		((struct ib_pma_mad *)&query)->data[UDLINK_PORT_SELECT] =
			((struct ib_pma_mad *)packet)->data[UDLINK_PORT_SELECT];
	if (err)
		return err;

	*packet = query;
	return udlink_query_address(addr, query.mad_hdr.mgmt_class);
}

void udlink_query_scrub(struct ib_mad *reply)
{
	struct ib_smp *smp = (struct ib_smp *)reply;

	/* A performance MAD has its own key in the same place. */
	smp->mkey = 0;
	if (udlink_mad_class_is_smp(smp->mgmt_class) && smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		((struct ib_port_info *)smp->data)->mkey = 0;
}
