// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A channel's work requests, its notices and its completions. */
#include <linux/bitfield.h>
#include <linux/dma-mapping.h>
#include <linux/slab.h>

#include "message/rc/rc.h"

/* Requests that may go unsignalled. */
#define UDLINK_RC_SIGNAL_EVERY	8

/* A request's ID. A send's low byte is the count of requests up to it. */
#define UDLINK_RC_WR_RECV	BIT(31)
#define UDLINK_RC_WR_FINISHES	BIT(30)
#define UDLINK_RC_WR_INDEX	GENMASK(15, 8)

/* The adapter may write one notice while we read another, so they share no cache line. */
static size_t udlink_notice_offset(u32 index)
{
	return index * ALIGN(sizeof(struct udlink_wire_notice), dma_get_cache_alignment());
}

static size_t udlink_notices_size(void)
{
	return udlink_notice_offset(UDLINK_RC_RECV_DEPTH + UDLINK_RC_SEND_DEPTH);
}

static struct ib_sge udlink_notice_sge(const struct udlink_verbs *verbs, u32 index)
{
	return (struct ib_sge) {
		.addr = verbs->notices_dma + udlink_notice_offset(index),
		.length = sizeof(struct udlink_wire_notice),
		.lkey = verbs->pd->local_dma_lkey,
	};
}

static void udlink_queues_arm(struct udlink_verbs *verbs)
{
	if (udlink_cq_arm(&verbs->cq))
		udlink_rail_kick(verbs->rail);
}

/* After a failure too, udlink_queues_destroy() undoes what was done. */
int udlink_queues_create(struct udlink_verbs *verbs)
{
	struct udlink_account *account = verbs->rail->account;
	struct ib_device *ibdev = verbs->pd->device;
	size_t size = udlink_notices_size();
	void *notices;

	if (!udlink_account_take(account, size))
		return -ENOMEM;
	/* They may exceed a page, and the account's own memory cannot be mapped then. */
	notices = kzalloc(size, GFP_KERNEL_ACCOUNT);
	if (!notices)
		goto give_back;
	verbs->notices_dma = ib_dma_map_single(ibdev, notices, size, DMA_BIDIRECTIONAL);
	if (ib_dma_mapping_error(ibdev, verbs->notices_dma))
		goto free;
	verbs->notices = notices;

	if (udlink_cq_create(&verbs->cq, verbs->rail, UDLINK_RC_RECV_DEPTH + UDLINK_RC_SEND_DEPTH,
			     NULL)) {
		verbs->cq.ibcq = NULL;
		return -ENOMEM;
	}
	udlink_queues_arm(verbs);
	return 0;

free:
	kfree(notices);
give_back:
	udlink_account_give(account, size);
	return -ENOMEM;
}

void udlink_queues_destroy(struct udlink_verbs *verbs)
{
	if (verbs->cq.ibcq)
		udlink_cq_destroy(&verbs->cq);
	if (!verbs->notices)
		return;
	ib_dma_unmap_single(verbs->pd->device, verbs->notices_dma, udlink_notices_size(),
			    DMA_BIDIRECTIONAL);
	kfree(verbs->notices);
	udlink_account_give(verbs->rail->account, udlink_notices_size());
}

static int udlink_queues_post_recv(struct udlink_verbs *verbs, u32 index)
{
	struct ib_sge sge = udlink_notice_sge(verbs, index);
	struct ib_recv_wr wr = {
		.wr_id = UDLINK_RC_WR_RECV | FIELD_PREP(UDLINK_RC_WR_INDEX, index),
		.sg_list = &sge,
		.num_sge = 1,
	};

	udlink_count(&verbs->rail->tally, UDLINK_C_RC_REFILLS);
	return ib_post_recv(verbs->qp, &wr, NULL);
}

int udlink_queues_fill(struct udlink_verbs *verbs)
{
	int err = 0;
	u32 i;

	for (i = 0; i < UDLINK_RC_RECV_DEPTH && !err; i++)
		err = udlink_queues_post_recv(verbs, i);
	return err;
}

/* Only a peer that breaks the rules can fill the queue. */
static bool udlink_queues_full(const struct udlink_verbs *verbs)
{
	return (u8)(verbs->posted - verbs->completed) >= UDLINK_RC_SEND_DEPTH;
}

int udlink_queues_post(struct udlink_verbs *verbs, struct ib_send_wr *chain,
		       const struct udlink_piece *finishes)
{
	const struct ib_send_wr *refused = NULL;
	struct ib_send_wr *wr, *last = chain;
	int err;

	for (wr = chain; wr; wr = wr->next) {
		if (udlink_queues_full(verbs))
			return -ENOBUFS;
		wr->wr_id = ++verbs->posted;
		last = wr;
	}
	if (finishes)
		last->wr_id |= UDLINK_RC_WR_FINISHES | FIELD_PREP(UDLINK_RC_WR_INDEX, finishes->index);
	if (finishes || (u8)(verbs->posted - verbs->signalled) >= UDLINK_RC_SIGNAL_EVERY) {
		last->send_flags |= IB_SEND_SIGNALED;
		verbs->signalled = verbs->posted;
	}

	err = ib_post_send(verbs->qp, chain, &refused);
	/* hns claims the memory management extensions without this one. */
	if (err == -EINVAL && refused && refused->opcode == IB_WR_LOCAL_INV)
		WRITE_ONCE(verbs->rail->port->has_rc, false);
	return err;
}

int udlink_verbs_notify(struct udlink_channel *channel, const struct udlink_wire_notice *notice)
{
	struct udlink_verbs *verbs = channel->verbs;
	u32 index = UDLINK_RC_RECV_DEPTH + verbs->posted % UDLINK_RC_SEND_DEPTH;
	struct ib_sge sge = udlink_notice_sge(verbs, index);
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };

	if (udlink_queues_full(verbs))
		return -ENOBUFS;
	ib_dma_sync_single_for_cpu(verbs->pd->device, sge.addr, sge.length, DMA_BIDIRECTIONAL);
	memcpy(verbs->notices + udlink_notice_offset(index), notice, sizeof(*notice));
	ib_dma_sync_single_for_device(verbs->pd->device, sge.addr, sge.length, DMA_BIDIRECTIONAL);
	return udlink_queues_post(verbs, &wr, NULL);
}

static int udlink_queues_take_notice(struct udlink_verbs *verbs, u32 index,
				     struct udlink_wire_notice *notice)
{
	struct ib_sge sge = udlink_notice_sge(verbs, index);

	ib_dma_sync_single_for_cpu(verbs->pd->device, sge.addr, sge.length, DMA_BIDIRECTIONAL);
	memcpy(notice, verbs->notices + udlink_notice_offset(index), sizeof(*notice));
	ib_dma_sync_single_for_device(verbs->pd->device, sge.addr, sge.length, DMA_BIDIRECTIONAL);
	return udlink_queues_post_recv(verbs, index);
}

/* A megabyte is worth an interrupt, so the CQ stays armed and costs other rounds nothing. */
static const struct ib_wc *udlink_queues_next(struct udlink_verbs *verbs)
{
	if (verbs->taken == verbs->polled) {
		if (!verbs->draining) {
			if (READ_ONCE(verbs->cq.armed))
				return NULL;
			udlink_queues_arm(verbs);
		}
		verbs->taken = 0;
		verbs->polled = max(udlink_cq_fetch(&verbs->cq), 0);
		verbs->draining = verbs->polled;
	}
	return verbs->draining ? &verbs->cq.batch[verbs->taken++] : NULL;
}

bool udlink_verbs_poll(struct udlink_channel *channel, struct udlink_verbs_event *event)
{
	struct udlink_verbs *verbs = channel->verbs;
	const struct ib_wc *wc;
	u32 index;

	if (verbs && verbs->resumed) {
		verbs->resumed = false;
		event->type = UDLINK_VERBS_RESUMED;
		return true;
	}

	while (verbs && verbs->qp && (wc = udlink_queues_next(verbs))) {
		index = FIELD_GET(UDLINK_RC_WR_INDEX, wc->wr_id);
		event->type = UDLINK_VERBS_BROKEN;
		if (wc->status != IB_WC_SUCCESS)
			return true;
		if (wc->wr_id & UDLINK_RC_WR_RECV) {
			if (wc->byte_len == sizeof(event->notice) &&
			    !udlink_queues_take_notice(verbs, index, &event->notice))
				event->type = UDLINK_VERBS_NOTICE;
			return true;
		}

		verbs->completed = wc->wr_id;
		if (wc->wr_id & UDLINK_RC_WR_FINISHES) {
			event->type = UDLINK_VERBS_DONE;
			event->piece = &channel->pieces[index];
			return true;
		}
	}
	return false;
}
