/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * vhca: a virtual InfiniBand adapter for tests. See Documentation/vhca.md.
 *
 * Each adapter has one port. Ports outlive hot removal, so they hold all state.
 * A port's engine plays the hardware: in hard-interrupt context it executes
 * sends, delivers packets and calls completion handlers.
 *
 * Lock order: plug_mutex, engine_lock, the consumers' locks, lock. Nobody holds
 * the locks of two ports, except that an engine takes the lock of the port that
 * it delivers to.
 */
#ifndef VHCA_H
#define VHCA_H

#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/prandom.h>
#include <linux/timerqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "../bridge_abi.h"

#define VHCA_MAX_MTU		4096
#define VHCA_MAX_WR		16384
#define VHCA_MAX_SGE		16
#define VHCA_MAX_INLINE		256
#define VHCA_MAX_CQE		(1 << 18)
#define VHCA_MAX_QPN		0xffffff
#define VHCA_DEFAULT_MAX_AH	65536
#define VHCA_LKEY		0x1e7
#define VHCA_MAX_MR_PAGES	512
#define VHCA_MAX_READS		16
#define VHCA_ROCE_GIDS		16
/* Packets that may wait in a delay line, for the bridge, or from the bridge. */
#define VHCA_MAX_QUEUED		32768

enum vhca_fault_id {
	VHCA_FAULT_DROP,
	VHCA_FAULT_DUPLICATE,
	VHCA_FAULT_REORDER,
	VHCA_FAULT_SEND_ERROR,
	VHCA_FAULT_ALLOC_PD,
	VHCA_FAULT_CREATE_CQ,
	VHCA_FAULT_CREATE_QP,
	VHCA_FAULT_MODIFY_QP,
	VHCA_FAULT_CREATE_AH,
	VHCA_FAULT_POST_SEND,
	VHCA_FAULT_POST_RECV,
	VHCA_FAULT_ANY_VERB,
	VHCA_FAULTS
};

/* Lets @skip chances pass, takes the next @times, then takes @percent. */
struct vhca_fault {
	u32 skip;
	u32 times;
	u32 percent;
	u32 hits;
};

enum vhca_counter {
	VHCA_LIVE_PD,
	VHCA_LIVE_CQ,
	VHCA_LIVE_QP,
	VHCA_LIVE_MR,
	VHCA_LIVE_AH,
	VHCA_AH_CREATED,
	VHCA_TX_PACKETS,
	VHCA_TX_BYTES,
	VHCA_TX_PORT_DOWN,
	VHCA_TX_NO_ROUTE,
	VHCA_TX_ERRORS,
	VHCA_RX_PACKETS,
	VHCA_RX_BYTES,
	VHCA_RX_PORT_DOWN,
	VHCA_RX_NO_QP,
	VHCA_RX_NO_BUFFER,
	VHCA_RX_BAD_PKEY,
	VHCA_RX_BAD_QKEY,
	VHCA_RX_BAD_GID,
	VHCA_RX_BAD_LENGTH,
	VHCA_QUEUE_OVERFLOWS,
	VHCA_INTERRUPTS,
	VHCA_VIOLATIONS,
	VHCA_COUNTERS
};

/* Switches that debugfs writes at any time, with no lock. */
struct vhca_knobs {
	u32 max_ah;
	u32 delay_us;
	u32 reorder_us;
	u64 rate;		/* bytes a second; 0 for no limit */
	bool silent;
	bool stall;
	bool spare_mads;
	bool no_agent;
	bool expect_violations;
	struct vhca_fault faults[VHCA_FAULTS];
};

/* How an adapter differs from the plain one. profile.c says where each is from. */
struct vhca_profile {
	const char *name;
	enum rdma_driver_id driver;
	u32 core_caps;
	bool real;		/* it does DMA, and has RC */
	bool planes;		/* QP0 is on a device of its own */
	bool always_arms;	/* and reports no missed completion */
	bool grh_flag_on_qp1;	/* and on no other */
	bool stays_in_error;
	bool reset_is_unsafe;
	bool needs_fence;	/* on requests that register or invalidate */
	bool keeps_first_mtu;
	bool no_invalidate;
	bool no_ud;
};

struct vhca_packet {
	union {
		struct timerqueue_node due;	/* in a delay line */
		struct list_head link;		/* from the bridge */
	};
	struct vhca_header header;
	u8 payload[];
};

struct vhca_port {
	unsigned int index;
	struct vhca_knobs knobs;
	atomic64_t counters[VHCA_COUNTERS];

	struct mutex plug_mutex;	/* for this group, which is constant while plugged */
	struct vhca_dev *dev;
	struct vhca_dev *smi_dev;
	const struct vhca_profile *profile;
	u8 mac[ETH_ALEN];

	spinlock_t engine_lock;		/* for this group and for handler calls */
	struct irq_work doorbell;
	struct hrtimer timer;
	struct vhca_packet *outgoing;
	struct timerqueue_head delay_line;
	unsigned int delayed;
	ktime_t busy_until;

	spinlock_t lock;		/* for the rest, and all QPs, CQs and AHs */
	struct vhca_port_state state;
	struct vhca_port_config config;
	bool link_down;
	bool removing;
	struct ib_device *event_target;
	unsigned long pending_events;
	struct rnd_state random;
	struct xarray qps;
	struct xarray mrs;
	u32 next_qpn;
	struct list_head ahs;
	struct list_head attachments;
	struct list_head ready_qps;
	struct list_head fired_cqs;
	struct list_head stopped_qps;	/* that have an SRQ, until their owners are told */
	struct list_head inbound;
	unsigned int inbound_count;
};

struct vhca_dev {
	struct ib_device ibdev;
	struct vhca_port *port;
	u32 core_caps;
};

struct vhca_pd {
	struct ib_pd ibpd;
};

struct vhca_ah {
	struct ib_ah ibah;
	struct list_head link;
	struct rdma_ah_attr attr;
	union ib_gid sgid;
	unsigned int sends;	/* posted, and not yet known to be complete */
};

struct vhca_mr {
	struct ib_mr ibmr;
	u32 max_pages;
	u32 nr_mapped;
	/* As of the last registration that was executed. */
	bool valid;
	u32 key;
	int access;
	u64 iova;
	u64 length;
	u64 *pages;
	u64 mapped[];		/* for the next one; then the room for pages */
};

struct vhca_cqe {
	struct ib_wc wc;
	bool is_send;
	u32 send_index;
};

struct vhca_cq {
	struct ib_cq ibcq;
	struct vhca_cqe *ring;
	u32 mask;
	u32 head;
	u32 tail;
	u32 vector;
	bool armed;
	bool overran;
	struct list_head fired;
};

struct vhca_wqe {
	u64 wr_id;
	struct ib_sge *sges;
	u32 num_sge;
	/* Sends only. */
	u32 flags;
	struct vhca_ah *ah;
	u8 *inline_data;
	u32 inline_length;
	u32 remote_qpn;
	u32 remote_qkey;
	u16 pkey_index;
	bool has_imm;
	__be32 imm;
	/* RC only. */
	enum ib_wr_opcode opcode;
	u64 remote_addr;
	u32 key;
	int access;
	u32 done;		/* bytes of a READ */
};

/* Free-running indices: retired <= executed <= posted. */
struct vhca_queue {
	struct vhca_wqe *ring;
	u32 mask;
	u32 depth;
	u32 max_sge;
	u32 max_inline;
	u32 posted;
	u32 executed;
	u32 retired;		/* a send keeps its slot until it is polled */
};

struct vhca_srq {
	struct ib_srq ibsrq;
	struct vhca_queue queue;
};

struct vhca_connection {
	struct rdma_ah_attr path;
	enum ib_mtu mtu;
	u32 qpn;
	u32 send_psn;
	u32 recv_psn;
	int access;
};

struct vhca_qp {
	struct ib_qp ibqp;
	struct vhca_port *port;
	enum ib_qp_state state;
	u32 qkey;
	u16 pkey_index;
	bool signal_all;
	enum ib_mtu first_mtu;
	struct vhca_queue sq;
	struct vhca_queue rq;
	struct vhca_queue *receives;	/* that, or its SRQ's */
	struct list_head ready;
	struct list_head stopped;
	struct vhca_connection connection;
};

extern struct vhca_port vhca_ports[VHCA_ADAPTERS];

#define vhca_for_each_port(port) \
	for ((port) = vhca_ports; (port) < vhca_ports + VHCA_ADAPTERS; (port)++)

static inline struct vhca_port *to_vhca_port(struct ib_device *ibdev)
{
	return container_of(ibdev, struct vhca_dev, ibdev)->port;
}

static inline struct vhca_ah *to_vhca_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct vhca_ah, ibah);
}

static inline struct vhca_cq *to_vhca_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct vhca_cq, ibcq);
}

static inline struct vhca_qp *to_vhca_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct vhca_qp, ibqp);
}

static inline struct vhca_srq *to_vhca_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct vhca_srq, ibsrq);
}

static inline struct vhca_wqe *vhca_queue_at(struct vhca_queue *queue, u32 index)
{
	return &queue->ring[index & queue->mask];
}

static inline bool vhca_is_roce(const struct vhca_port *port)
{
	return port->profile->core_caps & RDMA_CORE_CAP_PROT_ROCE_UDP_ENCAP;
}

/* The guest has no IOMMU, so a bus address is a physical one. NULL if it is none. */
static inline void *vhca_dma_address(const struct vhca_port *port, u64 address)
{
	void *memory = port->profile->real ? phys_to_virt(address) : (void *)(uintptr_t)address;

	return virt_addr_valid(memory) ? memory : NULL;
}

static inline bool vhca_qpn_is_special(u32 qpn)
{
	return qpn <= 1;
}

static inline void vhca_count(struct vhca_port *port, enum vhca_counter counter)
{
	atomic64_inc(&port->counters[counter]);
}

static inline void vhca_uncount(struct vhca_port *port, enum vhca_counter counter)
{
	atomic64_dec(&port->counters[counter]);
}

static inline void vhca_kick(struct vhca_port *port)
{
	irq_work_queue(&port->doorbell);
}

/* ah.c */
extern const struct ib_device_ops vhca_ah_ops;

/* bridge.c */
int vhca_bridge_init(void);
void vhca_bridge_exit(void);
bool vhca_bridge_wants(const struct vhca_packet *packet);
void vhca_bridge_send(struct vhca_port *port, const struct vhca_packet *packet);
void vhca_bridge_send_config(struct vhca_port *port);
int vhca_bridge_ask(struct vhca_port *port, const struct ib_mad *request, bool ignore_mkey,
		    struct ib_mad *reply);

/* cq.c */
extern const struct ib_device_ops vhca_cq_ops;
void vhca_cq_push(struct ib_cq *ibcq, const struct vhca_cqe *cqe);
void vhca_cq_purge(struct ib_cq *ibcq, struct ib_qp *ibqp);
bool vhca_cq_interrupt(struct vhca_port *port);

/* debugfs.c */
void vhca_debugfs_init(void);
void vhca_debugfs_exit(void);

/* device.c */
int vhca_set_present(struct vhca_port *port, bool present);
int vhca_set_profile(struct vhca_port *port, const char *name);

/* fault.c */
bool vhca_packet_fault_fires(struct vhca_port *port, const struct vhca_header *header,
			     enum vhca_fault_id id);
bool vhca_post_fails(struct vhca_qp *qp, enum vhca_fault_id id);
bool vhca_verb_fails(struct vhca_port *port, enum vhca_fault_id id);
void vhca_violation(struct vhca_port *port, const char *what);

/* link.c */
int vhca_link_init(struct vhca_port *port);
void vhca_link_exit(struct vhca_port *port);
void vhca_link_sync(struct vhca_port *port);
struct vhca_packet *vhca_packet_alloc(const struct vhca_header *header,
				      const void *payload, gfp_t gfp);
void vhca_link_inject(struct vhca_port *port, struct vhca_packet *packet);

/* mcast.c */
extern const struct ib_device_ops vhca_mcast_ops;
void vhca_mcast_deliver(struct vhca_port *port, const struct vhca_packet *packet);

/* mr.c */
extern const struct ib_device_ops vhca_mr_ops;
enum ib_wc_status vhca_mr_register(struct vhca_qp *qp, const struct vhca_wqe *wqe);
enum ib_wc_status vhca_mr_invalidate(struct vhca_qp *qp, u32 key);
bool vhca_mr_copy(struct vhca_qp *qp, const struct ib_sge *part, int access, void *buffer);

/* port.c */
extern const struct ib_device_ops vhca_port_ops;
enum ib_port_state vhca_port_logical_state(struct vhca_port *port);
bool vhca_port_carries(struct vhca_port *port, u32 qpn);
bool vhca_port_has_lid(struct vhca_port *port, u16 lid);
void vhca_port_update(struct vhca_port *port, const struct vhca_port_state *state);
void vhca_port_set_link_down(struct vhca_port *port, bool down);
int vhca_port_set_mtu(struct vhca_port *port, u64 bytes);
void vhca_port_change_capabilities(struct vhca_port *port, u32 set, u32 clear);
void vhca_port_raise(struct vhca_port *port, enum ib_event_type type);
void vhca_port_set_event_target(struct vhca_port *port, struct ib_device *ibdev);

/* profile.c. NULL names the plain adapter. */
const struct vhca_profile *vhca_profile_find(const char *name);

/* qp.c */
extern const struct ib_device_ops vhca_qp_ops;
void *vhca_sge_address(const struct vhca_port *port, const struct ib_sge *sge);
int vhca_queue_init(struct vhca_queue *queue, u32 depth, u32 max_sge, u32 max_inline);
void vhca_qp_raise(struct vhca_qp *qp, enum ib_event_type type);
int vhca_qp_break(struct vhca_port *port, u32 qpn);
void vhca_qp_enter_error(struct vhca_qp *qp);

/* rc.c */
int vhca_rc_configure(struct vhca_qp *qp, const struct ib_qp_attr *attr, int mask);
int vhca_rc_accept(struct vhca_qp *qp, struct vhca_wqe *wqe, const struct ib_send_wr *wr);
void vhca_rc_execute(struct vhca_qp *qp, struct vhca_packet *scratch);

/* recv.c */
enum ib_wc_status vhca_recv_message(struct vhca_qp *qp, const void *data, u32 length);
int vhca_recv_enqueue(struct vhca_queue *queue, const struct ib_recv_wr *wr);
int vhca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		   const struct ib_recv_wr **bad_wr);
void vhca_recv_flush(struct vhca_qp *qp);
bool vhca_recv_starved(struct vhca_port *port, u32 qpn);
void vhca_recv_packet_at(struct vhca_port *port, u32 qpn, const struct vhca_packet *packet);

static inline void vhca_recv_packet(struct vhca_port *port, const struct vhca_packet *packet)
{
	vhca_recv_packet_at(port, packet->header.dqpn, packet);
}

/* send.c */
int vhca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		   const struct ib_send_wr **bad_wr);
enum ib_wc_status vhca_send_gather(const struct vhca_qp *qp, u32 mtu, struct vhca_packet *packet);
void vhca_send_complete(struct vhca_qp *qp, enum ib_wc_status status);
void vhca_send_yield(struct vhca_qp *qp);
void vhca_send_flush(struct vhca_qp *qp);
void vhca_send_retire(struct vhca_qp *qp, u32 end);
void vhca_send_forget_ah(struct vhca_qp *qp, const struct vhca_ah *ah);
bool vhca_send_execute(struct vhca_port *port, struct vhca_packet *packet);

/* srq.c */
extern const struct ib_device_ops vhca_srq_ops;
bool vhca_srq_interrupt(struct vhca_port *port);

#endif
