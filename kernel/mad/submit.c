// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Checks a MAD that the process wants sent, and picks its QP and its TID. */
#include "mad/mad.h"

static int udlink_mad_check(struct udlink_mad_op *op)
{
	u32 flags = op->agent->attr.flags;
	u64 len = op->op.cqe.len;
	u8 class = op->mgmt_class;

	if (len < ib_get_mad_data_offset(class) ||
	    (len > UDLINK_MAD_SIZE && !udlink_agent_segments(op->agent)))
		return -EMSGSIZE;
	if (udlink_mad_class_is_smp(class) != !!(flags & UDLINK_AGENT_SMI) ||
	    (flags & UDLINK_AGENT_RMPP && !ib_is_mad_class_rmpp(class)))
		return -EINVAL;

	op->rmpp = udlink_agent_segments(op->agent) &&
		   (len > UDLINK_MAD_SIZE || udlink_mad_rmpp_active(&op->packet));
	return 0;
}

static int udlink_mad_address(struct udlink_mad_op *op)
{
	struct udlink_addr *addr = &op->op.cqe.peer;
	bool smp = udlink_mad_class_is_smp(op->mgmt_class);

	if (smp && addr->qpn)
		return -EINVAL;
	if (!smp && !addr->qpn)
		addr->qpn = 1;
	return udlink_addr_check(udlink_mad_of(op)->rail->port, addr, smp);
}

/*
 * ib_mad takes the tail of an IPv4 header for a GID, and so drops every reply and
 * every RMPP acknowledgement that comes over IPv4.
 */
static int udlink_mad_choose_qp(struct udlink_mad_op *op)
{
	const struct udlink_rail *rail = udlink_mad_of(op)->rail;
	u32 flags = op->agent->attr.flags;
	bool cm = op->mgmt_class == IB_MGMT_CLASS_CM;

	if (flags & UDLINK_AGENT_ALT_QP) {
		op->own_qp = true;
		return cm ? -EINVAL : 0;
	}
	if (!rail->port->roce || !udlink_gid_is_ipv4(op->op.cqe.peer.gid) || cm)
		return 0;
	op->own_qp = op->timeout_ms || op->rmpp;
	return op->own_qp && (flags & ~UDLINK_AGENT_RMPP || !rail->port->has_ud) ? -EPROTONOSUPPORT : 0;
}

static __be64 udlink_mad_tid(const struct udlink_mad_op *op, u32 low)
{
	return cpu_to_be64((u64)op->agent->ib->hi_tid << 32 | low);
}

static int udlink_mad_stamp(struct udlink_mad_op *op, bool keep)
{
	struct udlink_mad *mad = udlink_mad_of(op);

	op->user_tid = be64_to_cpu(op->packet.mad_hdr.tid);
	op->restore_tid = keep && mad->ep->query_only;

	if (keep && !op->restore_tid) {
		op->tid = udlink_mad_tid(op, op->user_tid);
		/* The segments of a program's own RMPP share one TID. */
		if (!(op->agent->attr.flags & UDLINK_AGENT_USER_RMPP &&
		      udlink_mad_rmpp_active(&op->packet)) &&
		    udlink_mad_find_request(mad, op->tid, op->mgmt_class))
			return -EEXIST;
	} else {
		do
			op->tid = udlink_mad_tid(op, mad->next_tid++);
		while (udlink_mad_find_request(mad, op->tid, op->mgmt_class));
	}
	op->packet.mad_hdr.tid = op->tid;
	return 0;
}

/* op->packet holds the MAD, or its start. */
static int udlink_mad_accept(struct udlink_mad_op *op, const struct udlink_sqe *sqe)
{
	struct udlink_mad *mad = udlink_mad_of(op);
	int err;

	op->op.cqe.len = sqe->len;
	op->op.cqe.source = sqe->target;
	op->op.cqe.peer = sqe->addr;
	op->op.cqe.slot_len = sizeof(op->packet.mad_hdr);
	op->op.data = &op->packet;
	op->mgmt_class = op->packet.mad_hdr.mgmt_class;
	op->timeout_ms = sqe->timeout_ms;
	op->retries = sqe->retries;

	op->agent = udlink_agent_find(mad, sqe->target);
	if (!op->agent)
		return -ENOENT;
	if (sqe->len > UDLINK_MAD_SIZE && !op->long_mad)
		return -EMSGSIZE;

	if (mad->ep->query_only) {
		if (!op->timeout_ms)
			return -EPERM;
		err = udlink_query_rebuild(mad, &op->packet, &op->op.cqe.peer);
		if (err)
			return err;
	}

	err = udlink_mad_check(op) ?: udlink_mad_address(op) ?: udlink_mad_choose_qp(op);
	op->qp = !op->own_qp ? &udlink_shared_qp : op->rmpp ? &udlink_segmenter : &udlink_own_qp;
	op->response = ib_response_mad(&op->packet.mad_hdr);
	op->tid = op->packet.mad_hdr.tid;
	if (!err && !op->response)
		err = udlink_mad_stamp(op, sqe->flags & UDLINK_SQE_KEEP_TID);
	if (err)
		return err;
	return unlikely(sqe->flags & UDLINK_SQE_AT_CLOSE) ? udlink_mad_keep_for_close(op) : udlink_mad_start(op);
}

int udlink_mad_submit(struct udlink_op *base, const struct udlink_sqe *sqe, const void *slot)
{
	struct udlink_mad_op *op = udlink_mad_op_init(base);

	memcpy_and_pad(&op->packet, UDLINK_MAD_SIZE, slot, min_t(u64, sqe->len, UDLINK_MAD_SIZE), 0);
	/* Every check below must be of our copy. */
	barrier();
	return udlink_mad_accept(op, sqe);
}

/* What the ioctl copied in before it took the lock. */
struct udlink_mad_staged {
	struct ib_mad packet;
	struct udlink_long_mad **long_mad;	/* the operation takes it from here */
};

static int udlink_mad_submit_staged(struct udlink_op *base, const struct udlink_sqe *sqe,
				    const void *payload)
{
	const struct udlink_mad_staged *staged = payload;
	struct udlink_mad_op *op = udlink_mad_op_init(base);

	op->packet = staged->packet;
	swap(op->long_mad, *staged->long_mad);
	return udlink_mad_accept(op, sqe);
}

static const struct udlink_opdef udlink_mad_staged_opdef = {
	.kind = UDLINK_KIND_SEND,
	.flags = UDLINK_MAD_SEND_FLAGS,
	.fields = UDLINK_MAD_SEND_FIELDS | UDLINK_F_BUF,
	.submit = udlink_mad_submit_staged,
};

static int udlink_mad_stage(struct udlink_mad *mad, const struct udlink_sqe *sqe,
			    struct udlink_mad_staged *staged)
{
	const void __user *buf = u64_to_user_ptr(sqe->buf);
	struct udlink_long_mad *long_mad;

	if (sqe->opcode != UDLINK_OP_MAD_SEND)
		return -EOPNOTSUPP;
	if (sqe->len <= UDLINK_MAD_SIZE)
		return copy_from_user(&staged->packet, buf, sqe->len) ? -EFAULT : 0;
	if (sqe->len > UDLINK_MAD_MAX_SIZE || mad->ep->query_only)
		return -EMSGSIZE;

	long_mad = udlink_long_alloc(mad, sqe->len);
	if (IS_ERR(long_mad))
		return PTR_ERR(long_mad);
	*staged->long_mad = long_mad;

	if (copy_from_user(long_mad->bytes, buf, sqe->len))
		return -EFAULT;
	memcpy(&staged->packet, long_mad->bytes, sizeof(staged->packet));
	return 0;
}

long udlink_mad_ioctl_send(struct udlink_mad *mad, unsigned int cmd, void __user *arg)
{
	struct udlink_long_mad *long_mad = NULL;
	struct udlink_mad_staged staged = { .long_mad = &long_mad };
	struct udlink_sqe sqe;
	int err;

	err = udlink_ioctl_in(&sqe, sizeof(sqe), cmd, arg) ?: udlink_mad_stage(mad, &sqe, &staged) ?:
	      udlink_ep_begin(mad->ep);
	if (!err) {
		err = udlink_ep_submit(mad->ep, &sqe, &udlink_mad_staged_opdef, &staged);
		udlink_ep_end(mad->ep);
	}
	udlink_long_free(mad, long_mad);
	return err;
}
