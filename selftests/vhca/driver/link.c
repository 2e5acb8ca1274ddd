// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The engine, the wire with its rate, delay and faults, and the switch. */
#include "vhca.h"

#define VHCA_ENGINE_BUDGET	64
/* Local route, base and datagram transport headers, and both CRCs. */
#define VHCA_WIRE_OVERHEAD	34
/* Timers are late under emulation. A port may catch up by this much. */
#define VHCA_RATE_SLACK_NS	(5 * NSEC_PER_MSEC)

struct vhca_fate {
	unsigned int copies;
	u64 delay_us;
};

struct vhca_packet *vhca_packet_alloc(const struct vhca_header *header,
				      const void *payload, gfp_t gfp)
{
	struct vhca_packet *packet = kmalloc(struct_size(packet, payload, header->length), gfp);

	if (packet) {
		packet->header = *header;
		memcpy(packet->payload, payload, header->length);
	}
	return packet;
}

static bool vhca_switch_offer(struct vhca_port *target, const struct vhca_packet *packet)
{
	const struct vhca_header *header = &packet->header;
	bool taken;

	if (header->is_roce != vhca_is_roce(target) ||
	    (header->is_roce ? memcmp(header->dmac, target->mac, ETH_ALEN) :
			       !vhca_port_has_lid(target, header->dlid)))
		return false;
	spin_lock(&target->lock);
	taken = target->state.state != IB_PORT_DOWN;
	if (taken)
		vhca_recv_packet(target, packet);
	spin_unlock(&target->lock);
	return taken;
}

static void vhca_switch(struct vhca_port *source, const struct vhca_packet *packet)
{
	struct vhca_port *target;

	if (packet->header.dqpn == IB_MULTICAST_QPN &&
	    packet->header.dlid >= be16_to_cpu(IB_MULTICAST_LID_BASE)) {
		vhca_for_each_port(target)
			vhca_mcast_deliver(target, packet);
		return;
	}

	/* The management lane joins QP0 to QP0 and nothing else. */
	if (!packet->header.sqpn == !packet->header.dqpn) {
		if (vhca_bridge_wants(packet)) {
			vhca_bridge_send(source, packet);
			return;
		}
		vhca_for_each_port(target)
			if (vhca_switch_offer(target, packet))
				return;
	}
	vhca_count(source, VHCA_TX_NO_ROUTE);
}

static void vhca_delay(struct vhca_port *port, const struct vhca_packet *packet, u64 delay_us)
{
	struct vhca_packet *copy = NULL;

	if (port->delayed < VHCA_MAX_QUEUED)
		copy = vhca_packet_alloc(&packet->header, packet->payload,
					 GFP_ATOMIC | __GFP_NOWARN);
	if (!copy) {
		vhca_count(port, VHCA_QUEUE_OVERFLOWS);
		return;
	}
	timerqueue_init(&copy->due);
	copy->due.expires = ktime_add_us(ktime_get(), delay_us);
	timerqueue_add(&port->delay_line, &copy->due);
	port->delayed++;
}

static struct vhca_packet *vhca_delay_pop(struct vhca_port *port)
{
	struct timerqueue_node *first = timerqueue_getnext(&port->delay_line);

	timerqueue_del(&port->delay_line, first);
	port->delayed--;
	return container_of(first, struct vhca_packet, due);
}

static struct vhca_fate vhca_decide_fate(struct vhca_port *port, const struct vhca_header *header)
{
	struct vhca_fate fate = { .delay_us = READ_ONCE(port->knobs.delay_us) };

	if (!vhca_port_carries(port, header->sqpn)) {
		vhca_count(port, VHCA_TX_PORT_DOWN);
		return fate;
	}
	vhca_count(port, VHCA_TX_PACKETS);
	atomic64_add(header->length, &port->counters[VHCA_TX_BYTES]);

	if (vhca_packet_fault_fires(port, header, VHCA_FAULT_DROP))
		return fate;
	fate.copies = 1 + vhca_packet_fault_fires(port, header, VHCA_FAULT_DUPLICATE);
	if (vhca_packet_fault_fires(port, header, VHCA_FAULT_REORDER))
		fate.delay_us += READ_ONCE(port->knobs.reorder_us);
	return fate;
}

static void vhca_occupy_wire(struct vhca_port *port, const struct vhca_header *header, u64 rate)
{
	u64 bytes = VHCA_WIRE_OVERHEAD + (header->has_grh ? sizeof(header->grh) : 0) +
		    header->length;
	ktime_t start = max(port->busy_until, ktime_sub_ns(ktime_get(), VHCA_RATE_SLACK_NS));

	port->busy_until = ktime_add_ns(start, div64_u64(bytes * NSEC_PER_SEC, rate));
}

/* Each step of the engine does one piece of work, or returns false and may bring @wake forward. */
static bool vhca_step_transmit(struct vhca_port *port, ktime_t *wake)
{
	struct vhca_packet *packet = port->outgoing;
	/* Removal waits for ib_mad's sends, so nothing may hold them up. */
	bool hurry = READ_ONCE(port->removing);
	u64 rate = hurry ? 0 : READ_ONCE(port->knobs.rate);
	struct vhca_fate fate = {};
	bool idle;

	if (list_empty_careful(&port->ready_qps) || (!hurry && READ_ONCE(port->knobs.stall)))
		return false;
	if (rate && ktime_after(port->busy_until, ktime_get())) {
		*wake = min(*wake, port->busy_until);
		return false;
	}

	spin_lock(&port->lock);
	idle = list_empty(&port->ready_qps);
	if (!idle && vhca_send_execute(port, packet)) {
		fate = vhca_decide_fate(port, &packet->header);
		if (rate)
			vhca_occupy_wire(port, &packet->header, rate);
	}
	spin_unlock(&port->lock);

	for (; fate.copies; fate.copies--) {
		if (fate.delay_us)
			vhca_delay(port, packet, fate.delay_us);
		else
			vhca_switch(port, packet);
	}
	return !idle;
}

static bool vhca_step_delay_line(struct vhca_port *port, ktime_t *wake)
{
	struct timerqueue_node *first = timerqueue_getnext(&port->delay_line);
	struct vhca_packet *packet;

	if (!first)
		return false;
	if (ktime_after(first->expires, ktime_get())) {
		*wake = min(*wake, first->expires);
		return false;
	}
	packet = vhca_delay_pop(port);
	vhca_switch(port, packet);
	kfree(packet);
	return true;
}

/*
 * The bridge delivers in bursts what real agents would send over time, so its
 * packets wait for ib_mad to post a receive instead of being lost.
 */
static bool vhca_step_inbound(struct vhca_port *port)
{
	struct vhca_packet *packet;

	if (list_empty_careful(&port->inbound))
		return false;

	spin_lock(&port->lock);
	packet = list_first_entry(&port->inbound, struct vhca_packet, link);
	if (vhca_qpn_is_special(packet->header.dqpn) &&
	    vhca_recv_starved(port, packet->header.dqpn)) {
		spin_unlock(&port->lock);
		return false;
	}
	list_del(&packet->link);
	port->inbound_count--;
	vhca_recv_packet(port, packet);
	spin_unlock(&port->lock);
	kfree(packet);
	return true;
}

/* Takes over a packet from the bridge. The caller kicks the engine. */
void vhca_link_inject(struct vhca_port *port, struct vhca_packet *packet)
{
	spin_lock_irq(&port->lock);
	if (port->inbound_count < VHCA_MAX_QUEUED) {
		list_add_tail(&packet->link, &port->inbound);
		port->inbound_count++;
	} else {
		vhca_count(port, VHCA_QUEUE_OVERFLOWS);
		kfree(packet);
	}
	spin_unlock_irq(&port->lock);
}

static void vhca_engine(struct irq_work *doorbell)
{
	struct vhca_port *port = container_of(doorbell, struct vhca_port, doorbell);
	unsigned int budget = VHCA_ENGINE_BUDGET;
	ktime_t wake = KTIME_MAX;
	bool busy;

	spin_lock(&port->engine_lock);
	do {
		busy = vhca_step_delay_line(port, &wake);
		busy |= vhca_step_transmit(port, &wake);
		busy |= vhca_step_inbound(port);
	} while (busy && --budget);

	/* Handlers may cause more work, but that rings the doorbell again. */
	while (!list_empty_careful(&port->fired_cqs) && vhca_cq_interrupt(port))
		;
	while (!list_empty_careful(&port->stopped_qps) && vhca_srq_interrupt(port))
		;

	if (busy)
		vhca_kick(port);
	else if (wake != KTIME_MAX &&
		 (!hrtimer_is_queued(&port->timer) || wake < hrtimer_get_expires(&port->timer)))
		hrtimer_start(&port->timer, wake, HRTIMER_MODE_ABS_HARD);
	spin_unlock(&port->engine_lock);
}

static enum hrtimer_restart vhca_timer(struct hrtimer *timer)
{
	vhca_kick(container_of(timer, struct vhca_port, timer));
	return HRTIMER_NORESTART;
}

/* Waits for running handlers and for whoever holds the port's lock. */
void vhca_link_sync(struct vhca_port *port)
{
	spin_lock_irq(&port->engine_lock);
	spin_lock(&port->lock);
	spin_unlock(&port->lock);
	spin_unlock_irq(&port->engine_lock);
}

int vhca_link_init(struct vhca_port *port)
{
	port->outgoing = kzalloc(struct_size(port->outgoing, payload, VHCA_MAX_MTU), GFP_KERNEL);
	spin_lock_init(&port->engine_lock);
	port->doorbell = IRQ_WORK_INIT_HARD(vhca_engine);
#ifdef VHCA_HAVE_HRTIMER_SETUP
	hrtimer_setup(&port->timer, vhca_timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
#else
	hrtimer_init(&port->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_HARD);
	port->timer.function = vhca_timer;
#endif
	timerqueue_init_head(&port->delay_line);
	return port->outgoing ? 0 : -ENOMEM;
}

/* No QP is left on any port, so only delayed packets can keep an engine going. */
void vhca_link_exit(struct vhca_port *port)
{
	struct vhca_packet *packet, *next;

	spin_lock_irq(&port->engine_lock);
	while (port->delayed)
		kfree(vhca_delay_pop(port));
	spin_unlock_irq(&port->engine_lock);
	hrtimer_cancel(&port->timer);
	irq_work_sync(&port->doorbell);
	/* The engine may run on two CPUs, and irq_work_sync() sees only one. */
	synchronize_rcu();

	list_for_each_entry_safe(packet, next, &port->inbound, link)
		kfree(packet);
	kfree(port->outgoing);
}
