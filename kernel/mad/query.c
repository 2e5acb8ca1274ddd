// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Query-only endpoints. What the process wrote is never sent: a Get is built anew
 * from the few fields that say what to read, so no key or payload can ride along.
 */
#include <rdma/ib_pma.h>
#include <rdma/ib_sa.h>
#include <rdma/ib_smi.h>

#include "mad/mad.h"

#define UDLINK_SMP_PORT_INFO_EXTENDED		cpu_to_be16(0x0033)
#define UDLINK_SMP_MELLANOX_ADAPTIVE_ROUTING	cpu_to_be16(0xff20)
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
/* Where a path record has its DLID and then its SLID, and SMInfo its SM_Key. */
#define UDLINK_PATH_LIDS		40
#define UDLINK_SM_KEY			8
#define UDLINK_PATH_BY_LIDS		(IB_SA_PATH_REC_DLID | IB_SA_PATH_REC_SLID)
/* M_KeyProtectBits of 2 or 3, in PortInfo. */
#define UDLINK_GETS_NEED_KEY		0x80
#define UDLINK_PROTECTION_LIFETIME	HZ

static bool udlink_query_smp_allowed(__be16 attribute)
{
	switch (attribute) {
	case IB_SMP_ATTR_NODE_DESC:
	case IB_SMP_ATTR_NODE_INFO:
	case IB_SMP_ATTR_SWITCH_INFO:
	case IB_SMP_ATTR_PORT_INFO:
	case IB_SMP_ATTR_SL_TO_VL_TABLE:
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
	case IB_SMP_ATTR_SM_INFO:
	case UDLINK_SMP_PORT_INFO_EXTENDED:
	case UDLINK_SMP_MELLANOX_ADAPTIVE_ROUTING:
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
	if (hdr->mgmt_class == IB_MGMT_CLASS_SUBN_ADM)
		return hdr->attr_id == cpu_to_be16(IB_SA_ATTR_PATH_REC);
	return hdr->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && udlink_query_pma_allowed(hdr->attr_id);
}

/* The driver can read the local PortInfo past its M_Key, which no packet can. */
static int udlink_query_read_protection(const struct udlink_port *port)
{
	struct ib_device *ibdev = port->ibdev;
	size_t size = sizeof(struct ib_smp);
	struct ib_smp *smps;
	u16 pkey_index = 0;
	int result;

	if (!ibdev->ops.process_mad)
		return 0;
	smps = kcalloc(2, size, GFP_KERNEL);
	if (!smps)
		return -ENOMEM;

	smps[0].base_version = IB_MGMT_BASE_VERSION;
	smps[0].mgmt_class = IB_MGMT_CLASS_SUBN_LID_ROUTED;
	smps[0].class_version = 1;
	smps[0].method = IB_MGMT_METHOD_GET;
	smps[0].attr_id = IB_SMP_ATTR_PORT_INFO;
	smps[0].attr_mod = cpu_to_be32(port->num);
	result = ibdev->ops.process_mad(ibdev, IB_MAD_IGNORE_MKEY, port->num, NULL, NULL,
					(struct ib_mad *)&smps[0], (struct ib_mad *)&smps[1], &size,
					&pkey_index);
	if (result < 0 || !(result & IB_MAD_RESULT_SUCCESS))
		result = -EIO;
	else if (result & IB_MAD_RESULT_REPLY)
		result = ((struct ib_port_info *)smps[1].data)->mkeyprot_resv_lmc &
			 UDLINK_GETS_NEED_KEY ? -EKEYREJECTED : 0;
	else	/* It was dropped for its key after all, or the driver has no agent. */
		result = result & IB_MAD_RESULT_CONSUMED ? -EKEYREJECTED : 0;
	kfree_sensitive(smps);
	return result;
}

/*
 * Where Gets need a key, each without one raises a trap and starts a lease, at whose end
 * the port drops its protection. A manager protects all ports alike, so ours tells.
 */
static int udlink_query_check_protection(struct udlink_mad *mad)
{
	struct udlink_query *query = &mad->query;
	int err;

	if (time_before64(get_jiffies_64(), query->unprotected_until))
		return 0;
	err = udlink_query_read_protection(mad->rail->port);
	if (!err)
		query->unprotected_until = get_jiffies_64() + UDLINK_PROTECTION_LIFETIME;
	return err;
}

/* One path between two LIDs. Other fields would let a query search the subnet's records. */
static int udlink_query_copy_lids(struct ib_sa_mad *query, const struct ib_sa_mad *asked)
{
	if (asked->sa_hdr.comp_mask != UDLINK_PATH_BY_LIDS)
		return -EPERM;

	query->mad_hdr.class_version = IB_SA_CLASS_VERSION;
	query->sa_hdr.comp_mask = UDLINK_PATH_BY_LIDS;
	memcpy(query->data + UDLINK_PATH_LIDS, asked->data + UDLINK_PATH_LIDS, 2 * sizeof(__be16));
	return 0;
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

static int udlink_query_address(struct udlink_query *query, struct udlink_addr *addr, u8 mgmt_class)
{
	switch (mgmt_class) {
	case IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE:
		*addr = (struct udlink_addr) { .lid = be16_to_cpu(IB_LID_PERMISSIVE) };
		return 0;
	case IB_MGMT_CLASS_SUBN_LID_ROUTED:
		*addr = (struct udlink_addr) { .lid = addr->lid };
		return addr->lid && addr->lid < be16_to_cpu(IB_MULTICAST_LID_BASE) ? 0 : -EINVAL;
	case IB_MGMT_CLASS_PERF_MGMT:
		if (xa_load(&query->redirections, addr->lid) == xa_mk_value(addr->qpn))
			return 0;
		fallthrough;
	default:
		/* Another QP would get a packet under QP1's controlled Q_Key. */
		return addr->qpn > 1 ? -EPERM : 0;
	}
}

int udlink_query_rebuild(struct udlink_mad *mad, struct ib_mad *packet, struct udlink_addr *addr)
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
	else if (asked->mgmt_class == IB_MGMT_CLASS_SUBN_ADM)
		err = udlink_query_copy_lids((struct ib_sa_mad *)&query, (struct ib_sa_mad *)packet);
	else if (asked->mgmt_class == IB_MGMT_CLASS_PERF_MGMT &&
		 asked->attr_id != IB_PMA_CLASS_PORT_INFO)
		((struct ib_pma_mad *)&query)->data[UDLINK_PORT_SELECT] =
			((struct ib_pma_mad *)packet)->data[UDLINK_PORT_SELECT];
	if (err)
		return err;

	*packet = query;
	err = udlink_query_address(&mad->query, addr, query.mad_hdr.mgmt_class);
	if (!err && udlink_mad_class_is_smp(query.mad_hdr.mgmt_class))
		err = udlink_query_check_protection(mad);
	return err;
}

/* A performance agent may name another QP, which can then be asked. One is kept for each LID. */
static void udlink_query_note_redirection(struct udlink_query *query, const struct ib_pma_mad *reply)
{
	const struct ib_class_port_info *info = (const struct ib_class_port_info *)reply->data;
	u32 qpn = be32_to_cpu(info->redirect_qp) & IB_QPN_MASK;

	/* With no memory for it, the next query is refused. */
	if (be16_to_cpu(reply->mad_hdr.status) & IB_MGMT_MAD_STATUS_REDIRECT_REQD &&
	    be32_to_cpu(info->redirect_qkey) == IB_QP1_QKEY && info->redirect_lid)
		xa_store(&query->redirections, be16_to_cpu(info->redirect_lid), xa_mk_value(qpn),
			 GFP_KERNEL_ACCOUNT);
}

void udlink_query_replied(struct udlink_mad *mad, struct ib_mad *reply)
{
	struct ib_smp *smp = (struct ib_smp *)reply;

	if (smp->mgmt_class == IB_MGMT_CLASS_SUBN_ADM) {
		((struct ib_sa_mad *)reply)->sa_hdr.sm_key = 0;
		return;
	}

	/* A performance MAD has its own key in the same place. */
	smp->mkey = 0;
	if (!udlink_mad_class_is_smp(smp->mgmt_class))
		udlink_query_note_redirection(&mad->query, (struct ib_pma_mad *)reply);
	else if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		((struct ib_port_info *)smp->data)->mkey = 0;
	else if (smp->attr_id == IB_SMP_ATTR_SM_INFO)
		memset(smp->data + UDLINK_SM_KEY, 0, sizeof(__be64));
}
