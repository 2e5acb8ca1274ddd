// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The PD, CQ and shared receive queue of a rail's lanes. Closing a lane polls the
 * CQ from inside the protocol, so a completion is only filed, and told later.
 */
#include <linux/bitfield.h>
#include <linux/sched/signal.h>

#include "message/rc/internal.h"

/* The low watermark lies this far below a full receive queue. */
#define UDLINK_RC_REFILL	16
/* Notices that a lane may have on their way: a DONE and an ASK for each slot. */
#define UDLINK_RC_NOTICES	(2 * UDLINK_WIRE_SLOTS)

struct udlink_rc_inbox {
	struct ib_recv_wr wr;
	struct ib_sge sge;
	struct udlink_wire_notice *notice;
	struct udlink_rc_conn *conn;
	struct list_head arrived;
};

bool udlink_rc_supported(const struct udlink_port *port)
{
	const struct ib_device_attr *attr = &port->ibdev->attrs;

	return attr->device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS && attr->max_srq &&
	       attr->max_fast_reg_page_list_len >= UDLINK_RC_PAGES &&
	       attr->page_size_cap & PAGE_SIZE && attr->max_qp_rd_atom >= UDLINK_RC_READS &&
	       attr->max_qp_init_rd_atom >= UDLINK_RC_READS;
}

void udlink_rc_init(struct udlink_rc *rc)
{
	INIT_LIST_HEAD(&rc->arrived);
	INIT_LIST_HEAD(&rc->finished);
	INIT_LIST_HEAD(&rc->broken);
	INIT_LIST_HEAD(&rc->uncharged);
	rc->owner = get_task_struct(current->group_leader);
	rc->max_pinned = ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK) ? ULONG_MAX :
			 rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
}

static void udlink_rc_conn_broke(struct udlink_rc_conn *conn)
{
	list_move_tail(&conn->broken, &conn->hub->rc->broken);
}

static void udlink_rc_hub_spend(struct udlink_rc_hub *hub, struct udlink_rc_inbox *inbox)
{
	inbox->wr.next = hub->spent;
	hub->spent = &inbox->wr;
	hub->nr_spent++;
}

static int udlink_rc_hub_refill(struct udlink_rc_hub *hub)
{
	const struct ib_recv_wr *refused;
	int err = ib_post_srq_recv(hub->srq, hub->spent, &refused);

	udlink_count(&hub->rail->tally, UDLINK_C_RC_REFILLS);
	hub->spent = NULL;
	hub->nr_spent = 0;
	return err;
}

/* @qp is only compared: soft-RoCE leaves a destroyed QP's completions in the CQ. */
static struct udlink_rc_conn *udlink_rc_hub_find(struct udlink_rc_hub *hub, const struct ib_qp *qp)
{
	struct udlink_rc_conn *conn;

	list_for_each_entry(conn, &hub->conns, of_hub)
		if (conn->qp == qp)
			return conn;
	return NULL;
}

static void udlink_rc_hub_received(struct udlink_rc_hub *hub, struct udlink_rc_conn *conn,
				   const struct ib_wc *wc)
{
	struct udlink_rc_inbox *inbox = &hub->inboxes[wc->wr_id & ~UDLINK_RC_WR_RECV];

	if (conn && wc->status == IB_WC_SUCCESS && wc->byte_len == sizeof(*inbox->notice)) {
		inbox->conn = conn;
		list_add_tail(&inbox->arrived, &hub->rc->arrived);
		return;
	}
	udlink_rc_hub_spend(hub, inbox);
	if (conn)
		udlink_rc_conn_broke(conn);
}

static void udlink_rc_hub_complete(struct udlink_cq *cq, const struct ib_wc *wc)
{
	struct udlink_rc_hub *hub = container_of(cq, struct udlink_rc_hub, cq);
	struct udlink_rc_conn *conn = udlink_rc_hub_find(hub, wc->qp);
	u32 id = wc->wr_id;

	if (id & UDLINK_RC_WR_RECV) {
		udlink_rc_hub_received(hub, conn, wc);
	} else if (conn && wc->status != IB_WC_SUCCESS) {
		udlink_rc_conn_broke(conn);
	} else if (conn) {
		conn->completed = id;
		if (id & UDLINK_RC_WR_FINISHES)
			list_add_tail(&conn->windows[FIELD_GET(UDLINK_RC_WR_SLOT, id)].finished,
				      &hub->rc->finished);
	}
}

/* Afterwards nothing is filed for the QP, and the receive buffers that it took are back. */
void udlink_rc_hub_destroy_qp(struct udlink_rc_conn *conn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct udlink_rc_hub *hub = conn->hub;
	struct udlink_rc_inbox *inbox, *next;

	list_del(&conn->of_hub);
	list_del(&conn->broken);

	/* Some drivers discard a QP's completions with it, and others add more until then. */
	ib_modify_qp(conn->qp, &attr, IB_QP_STATE);
	udlink_cq_poll(&hub->cq, UINT_MAX);
	ib_destroy_qp(conn->qp);
	udlink_cq_poll(&hub->cq, UINT_MAX);
	udlink_count_add(&hub->rail->tally, UDLINK_C_RC_QPS, -1);

	list_for_each_entry_safe(inbox, next, &hub->rc->arrived, arrived) {
		if (inbox->conn != conn)
			continue;
		list_del(&inbox->arrived);
		udlink_rc_hub_spend(hub, inbox);
	}
}

static int udlink_rc_inbox_create(struct udlink_rc_hub *hub, u32 index)
{
	struct udlink_rc_inbox *inbox = &hub->inboxes[index];
	struct udlink_wire_notice *notice = kzalloc(sizeof(*notice), GFP_KERNEL_ACCOUNT);
	struct ib_device *ibdev = hub->pd->device;

	if (!notice)
		return -ENOMEM;
	inbox->sge.addr = ib_dma_map_single(ibdev, notice, sizeof(*notice), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, inbox->sge.addr)) {
		kfree(notice);
		return -ENOMEM;
	}

	inbox->notice = notice;
	inbox->sge.length = sizeof(*notice);
	inbox->sge.lkey = hub->pd->local_dma_lkey;
	inbox->wr.wr_id = UDLINK_RC_WR_RECV | index;
	inbox->wr.sg_list = &inbox->sge;
	inbox->wr.num_sge = 1;
	udlink_rc_hub_spend(hub, inbox);
	return 0;
}

static void udlink_rc_inboxes_destroy(struct udlink_rc_hub *hub)
{
	u32 i;

	for (i = 0; hub->inboxes && i < hub->depth && hub->inboxes[i].notice; i++) {
		ib_dma_unmap_single(hub->pd->device, hub->inboxes[i].sge.addr,
				    hub->inboxes[i].sge.length, DMA_FROM_DEVICE);
		kfree(hub->inboxes[i].notice);
	}
	kvfree(hub->inboxes);
}

static int udlink_rc_srq_create(struct udlink_rc_hub *hub)
{
	struct ib_srq_init_attr init = {
		.attr = { .max_wr = hub->depth, .max_sge = 1 },
		.srq_type = IB_SRQT_BASIC,
	};
	int err = -ENOMEM;
	u32 i;

	hub->inboxes = kvcalloc(hub->depth, sizeof(*hub->inboxes), GFP_KERNEL_ACCOUNT);
	if (!hub->inboxes)
		return err;
	for (i = 0; i < hub->depth; i++)
		if (udlink_rc_inbox_create(hub, i))
			goto destroy_inboxes;

	hub->srq = ib_create_srq(hub->pd, &init);
	err = PTR_ERR_OR_ZERO(hub->srq);
	if (err)
		goto destroy_inboxes;
	err = udlink_rc_hub_refill(hub);
	if (!err)
		return 0;

	ib_destroy_srq(hub->srq);
destroy_inboxes:
	udlink_rc_inboxes_destroy(hub);
	return err;
}

static struct udlink_rc_hub *udlink_rc_hub_create(struct udlink_rc *rc, struct udlink_rail *rail,
						  u32 lanes)
{
	struct udlink_rc_hub *hub = kzalloc(sizeof(*hub), GFP_KERNEL_ACCOUNT);

	if (!hub)
		return NULL;
	hub->rc = rc;
	hub->rail = rail;
	hub->depth = lanes * UDLINK_RC_NOTICES + UDLINK_RC_REFILL;
	INIT_LIST_HEAD(&hub->conns);

	hub->pd = ib_alloc_pd(rail->port->ibdev, 0);
	if (IS_ERR(hub->pd))
		goto free_hub;
	if (udlink_cq_create(&hub->cq, rail, hub->depth + lanes * UDLINK_RC_SEND_DEPTH,
			     udlink_rc_hub_complete))
		goto free_pd;
	if (udlink_rc_srq_create(hub))
		goto destroy_cq;
	udlink_cq_arm(&hub->cq);
	return hub;

destroy_cq:
	udlink_cq_destroy(&hub->cq);
free_pd:
	ib_dealloc_pd(hub->pd);
free_hub:
	kfree(hub);
	return NULL;
}

static void udlink_rc_hub_destroy(struct udlink_rc_hub *hub)
{
	ib_destroy_srq(hub->srq);
	udlink_rc_inboxes_destroy(hub);
	udlink_cq_destroy(&hub->cq);
	ib_dealloc_pd(hub->pd);
	kfree(hub);
}

/* Or NULL. It lasts until udlink_rc_tidy() finds it with no QP. */
struct udlink_rc_hub *udlink_rc_hub_get(struct udlink_msg_service *msg, struct udlink_rail *rail)
{
	struct udlink_rc_hub **hub = &msg->rc.hubs[rail->index];

	if (!*hub)
		*hub = udlink_rc_hub_create(&msg->rc, rail, msg->proto.config.lanes);
	return *hub;
}

static void udlink_rc_deliver(struct udlink_rc_inbox *inbox)
{
	struct udlink_rc_conn *conn = inbox->conn;
	struct ib_device *ibdev = udlink_rc_device(conn);
	struct udlink_wire_notice notice;

	ib_dma_sync_single_for_cpu(ibdev, inbox->sge.addr, sizeof(notice), DMA_FROM_DEVICE);
	notice = *inbox->notice;
	ib_dma_sync_single_for_device(ibdev, inbox->sge.addr, sizeof(notice), DMA_FROM_DEVICE);
	list_del(&inbox->arrived);
	udlink_rc_hub_spend(conn->hub, inbox);
	udlink_lane_notice(conn->lane, &notice);
}

/* One at a time, since each may close any lane. Returns false if there was none. */
static bool udlink_rc_tell_next(struct udlink_rc *rc)
{
	struct udlink_rc_window *window;

	window = list_first_entry_or_null(&rc->finished, struct udlink_rc_window, finished);
	if (window) {
		list_del_init(&window->finished);
		udlink_piece_done(window->piece);
	} else if (!list_empty(&rc->arrived)) {
		udlink_rc_deliver(list_first_entry(&rc->arrived, struct udlink_rc_inbox, arrived));
	} else if (!list_empty(&rc->broken)) {
		udlink_lane_break(list_first_entry(&rc->broken, struct udlink_rc_conn,
						   broken)->lane);
	} else {
		return false;
	}
	return true;
}

/* A megabyte is worth an interrupt, so the CQs stay armed and cost other rounds nothing. */
void udlink_rc_poll(struct udlink_msg_service *msg)
{
	struct udlink_rc_hub *hub;
	unsigned int i;

	for (i = 0; i < msg->ep->nr_rails; i++) {
		hub = msg->rc.hubs[i];
		if (!hub || READ_ONCE(hub->cq.armed))
			continue;
		udlink_cq_arm(&hub->cq);
		udlink_cq_poll(&hub->cq, UINT_MAX);
	}
	while (udlink_rc_tell_next(&msg->rc))
		;
}

void udlink_rc_tidy(struct udlink_msg_service *msg)
{
	struct udlink_rc *rc = &msg->rc;
	struct udlink_rc_conn *conn;
	struct udlink_rc_hub *hub;
	unsigned int i;

	for (i = 0; i < msg->ep->nr_rails; i++) {
		hub = rc->hubs[i];
		if (!hub)
			continue;
		if (list_empty(&hub->conns)) {
			udlink_rc_hub_destroy(hub);
			rc->hubs[i] = NULL;
		} else if (hub->nr_spent >= UDLINK_RC_REFILL && udlink_rc_hub_refill(hub)) {
			list_for_each_entry(conn, &hub->conns, of_hub)
				udlink_rc_conn_broke(conn);
		}
	}
	if (!list_empty(&rc->finished) || !list_empty(&rc->arrived) || !list_empty(&rc->broken))
		udlink_ep_kick(msg->ep);
}
