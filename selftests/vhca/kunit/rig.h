/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Two UD QPs, on vhca0 and vhca1, whose ports are active without a subnet manager. */
#ifndef VHCA_RIG_H
#define VHCA_RIG_H

#include <kunit/test.h>
#include <rdma/ib_cache.h>

#include "../driver/vhca.h"

#define RIG_DEPTH	16
#define RIG_SLOT	(sizeof(struct ib_grh) + VHCA_MAX_MTU + 8)
#define RIG_QKEY	0x1234
#define RIG_LMC		2
#define RIG_PATIENCE	(20 * HZ)

enum { RIG_PKEY_DEFAULT, RIG_PKEY_FULL, RIG_PKEY_LIMITED };

struct rig_end {
	struct kunit *test;
	struct vhca_port *port;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	struct ib_srq *srq;		/* if a test has made one */
	struct ib_ah *ah;		/* leads to the other end */
	u8 *slots;			/* RIG_DEPTH buffers */
	struct ib_sge sge;
	struct ib_ud_wr wr;		/* what rig_send() posts; tests edit it */
	struct ib_event_handler listener;
	unsigned long events;
	atomic_t interrupts;
	bool in_hardirq;
	struct vhca_port_state saved_state;
	s64 baseline[VHCA_COUNTERS];
};

struct rig {
	struct rig_end a, b;
};

int rig_init(struct kunit *test);
void rig_exit(struct kunit *test);

struct rdma_ah_attr rig_address_of(const struct rig_end *end);
void rig_set_ah(struct rig_end *end, struct rdma_ah_attr *attr);
/* In place of the one that it has. */
void rig_create_qp(struct rig_end *end);
void rig_restart_qp(struct rig_end *end, u16 pkey_index);
int rig_set_state(struct rig_end *end, enum ib_qp_state state);
enum ib_qp_state rig_state(struct rig_end *end);

/* Buffer @slot is also the request's ID. A send's first byte is its slot. */
int rig_send(struct rig_end *end, u32 slot);
int rig_post_recv(struct rig_end *end, u32 slot, u32 length);
void rig_fill_rq(struct rig_end *end);
struct ib_wc rig_wait(struct rig_end *end);
/* Sends, and returns the completion's status. */
enum ib_wc_status rig_send_wait(struct rig_end *end, u32 slot);
/* Waits for a packet, and returns the slot that it was sent from. */
int rig_receive(struct rig_end *end);
bool rig_is_idle(struct rig_end *end);

static inline u8 *rig_slot(struct rig_end *end, u32 slot)
{
	return end->slots + slot * RIG_SLOT;
}

/* How far a counter has moved in this test. */
static inline s64 rig_count(struct rig_end *end, enum vhca_counter counter)
{
	return atomic64_read(&end->port->counters[counter]) - end->baseline[counter];
}

#define RIG_AWAIT(test, condition)					\
do {									\
	unsigned long deadline = jiffies + RIG_PATIENCE;		\
	bool met;							\
									\
	while (!(met = (condition)) && time_before(jiffies, deadline))	\
		usleep_range(200, 400);					\
	KUNIT_ASSERT_TRUE_MSG(test, met, "%s", #condition);		\
} while (0)

#endif
