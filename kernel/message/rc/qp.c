// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A channel's RC QP. The session has told both ends all they need, so there is no CM. */
#include <linux/random.h>

#include "message/rc/rc.h"

#define UDLINK_RC_PSN_MASK	0xffffff
#define UDLINK_RC_HOP_LIMIT	64
/* 268 ms for each of eight tries. */
#define UDLINK_RC_TIMEOUT	16
#define UDLINK_RC_RETRIES	7
/* Seven would mean for ever. */
#define UDLINK_RC_RNR_RETRIES	6

static_assert(UDLINK_RC_READS >= UDLINK_WIRE_SLOTS && UDLINK_RC_PAGES > UDLINK_WIRE_PIECE / PAGE_SIZE);

static void udlink_verbs_take_mac(struct udlink_verbs *verbs)
{
	verbs->parked = false;
	if (!verbs->wait.dest) {
		verbs->error = verbs->wait.error;
		return;
	}
	memcpy(verbs->dmac, verbs->wait.dest->dmac, ETH_ALEN);
	udlink_dest_put(verbs->wait.dest);
}

static void udlink_verbs_resolved(struct udlink_dest_wait *wait)
{
	struct udlink_verbs *verbs = container_of(wait, struct udlink_verbs, wait);

	udlink_verbs_take_mac(verbs);
	verbs->resumed = true;
	udlink_rail_kick(verbs->rail);
}

/* ib_core resolves no MAC for a kernel QP. The path's destination has it. */
static void udlink_verbs_resolve(struct udlink_rc_host *host, struct udlink_verbs *verbs)
{
	struct udlink_rail *rail = verbs->rail;

	host->address(rail, &verbs->channel->address, &verbs->addr);
	verbs->error = udlink_addr_check(rail->port, &verbs->addr, false);
	if (verbs->error || !rail->port->roce)
		return;

	udlink_addr_to_key(rail, &verbs->addr, rail->port->pd, &verbs->wait.key);
	verbs->wait.resume = udlink_verbs_resolved;
	verbs->parked = !udlink_dest_get(&rail->dests, &verbs->wait);
	if (!verbs->parked)
		udlink_verbs_take_mac(verbs);
}

static int udlink_verbs_create_qp(struct udlink_verbs *verbs)
{
	struct ib_qp_init_attr init = {
		.send_cq = verbs->cq.ibcq,
		.recv_cq = verbs->cq.ibcq,
		.cap = {
			.max_send_wr = UDLINK_RC_SEND_DEPTH,
			.max_recv_wr = UDLINK_RC_RECV_DEPTH,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = verbs->rail->port->num,
	};
	struct ib_qp *qp = ib_create_qp(verbs->pd, &init);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	verbs->qp = qp;
	udlink_count(&verbs->rail->tally, UDLINK_C_RC_QPS);
	verbs->channel->local.qpn = qp->qp_num;
	verbs->channel->local.psn = get_random_u32() & UDLINK_RC_PSN_MASK;
	return 0;
}

/* What is made before a failure is left to the close that follows. */
int udlink_verbs_open(struct udlink_channel *channel)
{
	struct udlink_rc_host *host = udlink_rc_host_of(channel->rc);
	struct udlink_verbs *verbs = channel->verbs;
	struct ib_pd *pd;

	if (!verbs) {
		verbs = udlink_account_zalloc(host->rc.account, sizeof(*verbs));
		if (!verbs)
			return -ENOMEM;
		channel->verbs = verbs;
		verbs->channel = channel;
		verbs->rail = host->rails[channel->rail];
		verbs->charge = udlink_rc_charge(host, channel->rail);
		if (!verbs->charge)
			return -EDQUOT;
		udlink_verbs_resolve(host, verbs);
	}
	if (verbs->error || !READ_ONCE(verbs->rail->port->has_rc))
		return -ECONNREFUSED;
	if (verbs->parked)
		return -EAGAIN;

	pd = ib_alloc_pd(verbs->rail->port->ibdev, 0);
	if (IS_ERR(pd))
		return -ENOMEM;
	verbs->pd = pd;
	if (udlink_queues_create(verbs) || udlink_mappings_create(verbs) ||
	    udlink_verbs_create_qp(verbs))
		return -ENOMEM;
	return 0;
}

static void udlink_verbs_describe(const struct udlink_verbs *verbs, struct rdma_ah_attr *attr)
{
	const struct udlink_port *port = verbs->rail->port;
	const struct udlink_addr *addr = &verbs->addr;
	union ib_gid dgid;

	attr->type = rdma_ah_find_type(port->ibdev, port->num);
	rdma_ah_set_port_num(attr, port->num);
	rdma_ah_set_sl(attr, addr->sl);
	if (port->roce)
		memcpy(attr->roce.dmac, verbs->dmac, ETH_ALEN);
	else
		rdma_ah_set_dlid(attr, addr->lid);
	if (!(addr->flags & UDLINK_ADDR_GRH))
		return;
	memcpy(dgid.raw, addr->gid, sizeof(dgid.raw));
	rdma_ah_set_grh(attr, &dgid, addr->flow_label, addr->gid_index, UDLINK_RC_HOP_LIMIT,
			addr->traffic_class);
}

static int udlink_verbs_move(struct udlink_verbs *verbs, struct ib_qp_attr *attr,
			     enum ib_qp_state state, int mask)
{
	attr->qp_state = state;
	return ib_modify_qp(verbs->qp, attr, IB_QP_STATE | mask);
}

int udlink_verbs_connect(struct udlink_channel *channel)
{
	struct udlink_verbs *verbs = channel->verbs;
	struct ib_qp_attr attr = {
		.pkey_index = verbs->rail->pkey_index,
		.port_num = verbs->rail->port->num,
		.qp_access_flags = channel->reads ? 0 : IB_ACCESS_REMOTE_READ,
		.path_mtu = ib_mtu_int_to_enum(channel->mtu),
		.dest_qp_num = channel->remote.qpn,
		.rq_psn = channel->remote.psn,
		.max_dest_rd_atomic = UDLINK_RC_READS,
		.min_rnr_timer = IB_RNR_TIMER_020_48,
		.sq_psn = channel->local.psn,
		.timeout = UDLINK_RC_TIMEOUT,
		.retry_cnt = UDLINK_RC_RETRIES,
		.rnr_retry = UDLINK_RC_RNR_RETRIES,
		.max_rd_atomic = UDLINK_RC_READS,
	};

	udlink_verbs_describe(verbs, &attr.ah_attr);
	return udlink_verbs_move(verbs, &attr, IB_QPS_INIT,
				 IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS) ?:
	       udlink_queues_fill(verbs) ?:
	       udlink_verbs_move(verbs, &attr, IB_QPS_RTR,
				 IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				 IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER) ?:
	       udlink_verbs_move(verbs, &attr, IB_QPS_RTS,
				 IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				 IB_QP_MAX_QP_RD_ATOMIC);
}

/* The QP goes first, which ends every transfer; then the regions; and only then the pins. */
void udlink_verbs_close(struct udlink_channel *channel)
{
	struct udlink_verbs *verbs = channel->verbs;

	if (!verbs)
		return;
	if (verbs->parked)
		udlink_dest_cancel(&verbs->wait);
	if (verbs->qp) {
		udlink_verbs_move(verbs, &(struct ib_qp_attr) {}, IB_QPS_ERR, 0);
		ib_destroy_qp(verbs->qp);
		udlink_count_add(&verbs->rail->tally, UDLINK_C_RC_QPS, -1);
	}
	udlink_mappings_destroy(verbs);
	udlink_queues_destroy(verbs);
	if (verbs->pd)
		ib_dealloc_pd(verbs->pd);
	udlink_rc_uncharge(udlink_rc_host_of(channel->rc), verbs->charge);
	udlink_account_free(channel->rc->account, verbs, sizeof(*verbs));
}
