// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A lane's RC QP. The session has told both ends all they need, so there is no CM. */
#include <linux/bitfield.h>
#include <linux/random.h>

#include "message/rc/internal.h"

#define UDLINK_RC_PSN_MASK	0xffffff
#define UDLINK_RC_HOP_LIMIT	64
/* 268 ms for each of eight tries. */
#define UDLINK_RC_TIMEOUT	16
#define UDLINK_RC_RETRIES	7
/* Seven would mean for ever. */
#define UDLINK_RC_RNR_RETRIES	6
/* Requests that may go unsignalled. */
#define UDLINK_RC_SIGNAL_EVERY	8
#define UDLINK_RC_OUTBOX_SIZE	(UDLINK_RC_SEND_DEPTH * sizeof(struct udlink_wire_notice))

static void udlink_rc_take_mac(struct udlink_rc_conn *conn)
{
	conn->parked = false;
	if (!conn->wait.dest) {
		conn->error = conn->wait.error;
		return;
	}
	memcpy(conn->dmac, conn->wait.dest->dmac, ETH_ALEN);
	udlink_dest_put(conn->wait.dest);
}

static void udlink_rc_resolved(struct udlink_dest_wait *wait)
{
	struct udlink_rc_conn *conn = container_of(wait, struct udlink_rc_conn, wait);

	udlink_rc_take_mac(conn);
	udlink_lane_resume(conn->lane);
}

/* ib_core resolves no MAC for a kernel QP. The path's destination has it. */
static void udlink_rc_resolve(struct udlink_rc_conn *conn)
{
	struct udlink_rail *rail = conn->rail;

	udlink_link_route(conn->msg, rail, &conn->lane->address, &conn->addr);
	conn->error = udlink_addr_check(rail->port, &conn->addr, false);
	if (conn->error || !rail->port->roce)
		return;

	udlink_addr_to_key(rail, &conn->addr, rail->port->pd, &conn->wait.key);
	conn->wait.resume = udlink_rc_resolved;
	conn->parked = !udlink_dest_get(&rail->dests, &conn->wait);
	if (!conn->parked)
		udlink_rc_take_mac(conn);
}

static struct udlink_rc_conn *udlink_rc_conn_create(struct udlink_msg_service *msg,
						    struct udlink_lane *lane)
{
	struct udlink_rc_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->msg = msg;
	conn->lane = lane;
	conn->rail = msg->ep->rails[lane->rail];
	INIT_LIST_HEAD(&conn->uncharged);
	INIT_LIST_HEAD(&conn->broken);
	udlink_rc_resolve(conn);
	udlink_rc_charge(conn);
	return conn;
}

static int udlink_rc_outbox_create(struct udlink_rc_conn *conn)
{
	struct udlink_wire_notice *outbox = kzalloc(UDLINK_RC_OUTBOX_SIZE, GFP_KERNEL_ACCOUNT);
	struct ib_device *ibdev = udlink_rc_device(conn);

	if (!outbox)
		return -ENOMEM;
	conn->outbox_dma = ib_dma_map_single(ibdev, outbox, UDLINK_RC_OUTBOX_SIZE, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, conn->outbox_dma)) {
		kfree(outbox);
		return -ENOMEM;
	}
	conn->outbox = outbox;
	return 0;
}

static int udlink_rc_qp_create(struct udlink_rc_conn *conn)
{
	struct udlink_rc_hub *hub = conn->hub;
	struct ib_qp_init_attr init = {
		.send_cq = hub->cq.ibcq,
		.recv_cq = hub->cq.ibcq,
		.srq = hub->srq,
		.cap = { .max_send_wr = UDLINK_RC_SEND_DEPTH, .max_send_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
		.port_num = conn->rail->port->num,
	};
	struct ib_qp *qp = ib_create_qp(hub->pd, &init);

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	conn->qp = qp;
	list_add(&conn->of_hub, &hub->conns);
	udlink_count(&conn->rail->tally, UDLINK_C_RC_QPS);

	conn->lane->local.qpn = qp->qp_num;
	conn->lane->local.psn = get_random_u32() & UDLINK_RC_PSN_MASK;
	return 0;
}

/* What is made before a failure is left to the close that follows. */
int udlink_host_lane_open(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct udlink_msg_service *msg = udlink_msg_of(proto);
	struct udlink_rc_conn *conn = lane->host ?: udlink_rc_conn_create(msg, lane);

	if (!conn)
		return -ENOMEM;
	lane->host = conn;
	if (conn->error)
		return -ECONNREFUSED;
	if (conn->parked || !list_empty(&conn->uncharged))
		return -EAGAIN;

	conn->hub = udlink_rc_hub_get(msg, conn->rail);
	if (!conn->hub || udlink_rc_outbox_create(conn) || udlink_rc_windows_create(conn) ||
	    udlink_rc_qp_create(conn))
		return -ENOMEM;
	return 0;
}

static void udlink_rc_describe(const struct udlink_rc_conn *conn, struct rdma_ah_attr *attr)
{
	const struct udlink_port *port = conn->rail->port;
	const struct udlink_addr *addr = &conn->addr;
	union ib_gid dgid;

	attr->type = rdma_ah_find_type(port->ibdev, port->num);
	rdma_ah_set_port_num(attr, port->num);
	rdma_ah_set_sl(attr, addr->sl);
	if (port->roce)
		memcpy(attr->roce.dmac, conn->dmac, ETH_ALEN);
	else
		rdma_ah_set_dlid(attr, addr->lid);
	if (!(addr->flags & UDLINK_ADDR_GRH))
		return;
	memcpy(dgid.raw, addr->gid, sizeof(dgid.raw));
	rdma_ah_set_grh(attr, &dgid, 0, addr->gid_index, UDLINK_RC_HOP_LIMIT, addr->traffic_class);
}

static int udlink_rc_move(struct udlink_rc_conn *conn, struct ib_qp_attr *attr,
			  enum ib_qp_state state, int mask)
{
	attr->qp_state = state;
	return ib_modify_qp(conn->qp, attr, IB_QP_STATE | mask);
}

int udlink_host_lane_connect(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct udlink_rc_conn *conn = lane->host;
	struct ib_qp_attr attr = {
		.pkey_index = conn->rail->pkey_index,
		.port_num = conn->rail->port->num,
		.qp_access_flags = lane->reads ? 0 : IB_ACCESS_REMOTE_READ,
		.path_mtu = ib_mtu_int_to_enum(lane->mtu),
		.dest_qp_num = lane->remote.qpn,
		.rq_psn = lane->remote.psn,
		.max_dest_rd_atomic = UDLINK_RC_READS,
		.min_rnr_timer = IB_RNR_TIMER_020_48,
		.sq_psn = lane->local.psn,
		.timeout = UDLINK_RC_TIMEOUT,
		.retry_cnt = UDLINK_RC_RETRIES,
		.rnr_retry = UDLINK_RC_RNR_RETRIES,
		.max_rd_atomic = UDLINK_RC_READS,
	};

	udlink_rc_describe(conn, &attr.ah_attr);
	return udlink_rc_move(conn, &attr, IB_QPS_INIT,
			      IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS) ?:
	       udlink_rc_move(conn, &attr, IB_QPS_RTR,
			      IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			      IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER) ?:
	       udlink_rc_move(conn, &attr, IB_QPS_RTS,
			      IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			      IB_QP_MAX_QP_RD_ATOMIC);
}

/* The QP goes first, which ends every transfer; then the regions; and only then the pins. */
void udlink_host_lane_close(struct udlink_proto *proto, struct udlink_lane *lane)
{
	struct udlink_rc_conn *conn = lane->host;

	if (!conn)
		return;
	if (conn->parked)
		udlink_dest_cancel(&conn->wait);
	if (conn->qp)
		udlink_rc_hub_destroy_qp(conn);
	udlink_rc_windows_destroy(conn);
	if (conn->outbox)
		ib_dma_unmap_single(udlink_rc_device(conn), conn->outbox_dma,
				    UDLINK_RC_OUTBOX_SIZE, DMA_TO_DEVICE);
	kfree(conn->outbox);
	udlink_rc_uncharge(conn);
	kfree(conn);
}

/* Only a peer that breaks the rules can fill the queue. */
static bool udlink_rc_full(const struct udlink_rc_conn *conn)
{
	return (u8)(conn->posted - conn->completed) >= UDLINK_RC_SEND_DEPTH;
}

/* With @finishes, the end of the chain leads to udlink_piece_done(). */
int udlink_rc_post(struct udlink_rc_conn *conn, struct ib_send_wr *chain,
		   const struct udlink_piece *finishes)
{
	struct ib_send_wr *wr, *last = chain;

	for (wr = chain; wr; wr = wr->next) {
		if (udlink_rc_full(conn))
			return -ENOBUFS;
		wr->wr_id = ++conn->posted;
		last = wr;
	}
	if (finishes)
		last->wr_id |= UDLINK_RC_WR_FINISHES | FIELD_PREP(UDLINK_RC_WR_SLOT, finishes->slot);
	if (finishes || (u8)(conn->posted - conn->signalled) >= UDLINK_RC_SIGNAL_EVERY) {
		last->send_flags |= IB_SEND_SIGNALED;
		conn->signalled = conn->posted;
	}
	return ib_post_send(conn->qp, chain, NULL);
}

int udlink_host_notify(struct udlink_proto *proto, struct udlink_lane *lane,
		       const struct udlink_wire_notice *notice)
{
	struct udlink_rc_conn *conn = lane->host;
	struct ib_device *ibdev = udlink_rc_device(conn);
	u32 place = conn->posted % UDLINK_RC_SEND_DEPTH;
	struct ib_sge sge = {
		.addr = conn->outbox_dma + place * sizeof(*notice),
		.length = sizeof(*notice),
		.lkey = conn->hub->pd->local_dma_lkey,
	};
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };

	if (udlink_rc_full(conn))
		return -ENOBUFS;
	ib_dma_sync_single_for_cpu(ibdev, sge.addr, sge.length, DMA_TO_DEVICE);
	conn->outbox[place] = *notice;
	ib_dma_sync_single_for_device(ibdev, sge.addr, sge.length, DMA_TO_DEVICE);
	return udlink_rc_post(conn, &wr, NULL);
}
