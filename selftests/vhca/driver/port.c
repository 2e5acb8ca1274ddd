// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A port's attributes, the events that their changes raise, and its local agents. */
#include <rdma/ib_smi.h>

#include "vhca.h"

enum ib_port_state vhca_port_logical_state(struct vhca_port *port)
{
	return port->link_down ? IB_PORT_DOWN : port->state.state;
}

/* SMPs pass as soon as the link is up; the rest waits for the subnet manager. */
bool vhca_port_carries(struct vhca_port *port, u32 qpn)
{
	return !READ_ONCE(port->knobs.silent) &&
	       vhca_port_logical_state(port) >= (qpn ? IB_PORT_ACTIVE : IB_PORT_INIT);
}

/* Takes no lock: a packet that races with a LID change may go either way. */
bool vhca_port_has_lid(struct vhca_port *port, u16 lid)
{
	u16 base = READ_ONCE(port->state.lid);

	return base && !((base ^ lid) >> READ_ONCE(port->state.lmc));
}

/* Events wait while the device is being registered. */
static void vhca_port_dispatch(struct vhca_port *port, unsigned long events)
{
	struct ib_event event = { .element.port_num = 1 };
	unsigned int type;

	lockdep_assert_held(&port->lock);
	port->pending_events |= events;
	if (!port->event_target)
		return;
	for_each_set_bit(type, &port->pending_events, BITS_PER_LONG) {
		event.event = type;
		event.device = port->event_target;
		ib_dispatch_event(&event);
		if (!port->smi_dev)
			continue;
		event.device = &port->smi_dev->ibdev;
		ib_dispatch_event(&event);
	}
	port->pending_events = 0;
}

void vhca_port_raise(struct vhca_port *port, enum ib_event_type type)
{
	spin_lock_irq(&port->lock);
	vhca_port_dispatch(port, BIT(type));
	spin_unlock_irq(&port->lock);
}
EXPORT_SYMBOL_GPL(vhca_port_raise);

void vhca_port_set_event_target(struct vhca_port *port, struct ib_device *ibdev)
{
	spin_lock_irq(&port->lock);
	if (!ibdev)
		port->pending_events = 0;
	port->event_target = ibdev;
	vhca_port_dispatch(port, 0);
	spin_unlock_irq(&port->lock);
}

static unsigned long vhca_state_events(enum ib_port_state old, enum ib_port_state new)
{
	if ((old == IB_PORT_ACTIVE) == (new == IB_PORT_ACTIVE))
		return 0;
	return BIT(new == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

static unsigned long vhca_attribute_events(const struct vhca_port_state *old,
					   const struct vhca_port_state *new)
{
	unsigned long events = 0;

	if (old->lid != new->lid || old->lmc != new->lmc)
		events |= BIT(IB_EVENT_LID_CHANGE);
	if (old->sm_lid != new->sm_lid || old->sm_sl != new->sm_sl)
		events |= BIT(IB_EVENT_SM_CHANGE);
	if (old->subnet_prefix != new->subnet_prefix || old->port_guid != new->port_guid)
		events |= BIT(IB_EVENT_GID_CHANGE);
	if (memcmp(old->pkeys, new->pkeys, sizeof(old->pkeys)))
		events |= BIT(IB_EVENT_PKEY_CHANGE);
	if (old->reregistrations != new->reregistrations)
		events |= BIT(IB_EVENT_CLIENT_REREGISTER);
	return events;
}

void vhca_port_update(struct vhca_port *port, const struct vhca_port_state *state)
{
	enum ib_port_state old;
	unsigned long events;

	spin_lock_irq(&port->lock);
	old = vhca_port_logical_state(port);
	events = vhca_attribute_events(&port->state, state);
	port->state = *state;
	vhca_port_dispatch(port, events | vhca_state_events(old, vhca_port_logical_state(port)));
	spin_unlock_irq(&port->lock);
}
EXPORT_SYMBOL_GPL(vhca_port_update);

/* Takes the port down behind the fabric's back, so it returns with no subnet manager. */
void vhca_port_set_link_down(struct vhca_port *port, bool down)
{
	enum ib_port_state old;

	spin_lock_irq(&port->lock);
	old = vhca_port_logical_state(port);
	port->link_down = down;
	vhca_port_dispatch(port, vhca_state_events(old, vhca_port_logical_state(port)));
	spin_unlock_irq(&port->lock);
}

int vhca_port_set_mtu(struct vhca_port *port, u64 bytes)
{
	enum ib_mtu mtu = ib_mtu_int_to_enum(bytes);

	if (ib_mtu_enum_to_int(mtu) != bytes)
		return -EINVAL;
	spin_lock_irq(&port->lock);
	port->config.mtu = mtu;
	vhca_bridge_send_config(port);
	spin_unlock_irq(&port->lock);
	return 0;
}
EXPORT_SYMBOL_GPL(vhca_port_set_mtu);

static int vhca_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct vhca_port *port = to_vhca_port(ibdev);
	const struct vhca_port_state *state = &port->state;

	might_sleep();
	spin_lock_irq(&port->lock);
	*attr = (struct ib_port_attr){
		.subnet_prefix = state->subnet_prefix,
		.state = vhca_port_logical_state(port),
		.max_mtu = IB_MTU_4096,
		.active_mtu = port->config.mtu,
		.gid_tbl_len = 1,
		.port_cap_flags = state->capabilities | port->config.capabilities,
		.max_msg_sz = VHCA_MAX_MTU,
		.bad_pkey_cntr = atomic64_read(&port->counters[VHCA_RX_BAD_PKEY]),
		.qkey_viol_cntr = atomic64_read(&port->counters[VHCA_RX_BAD_QKEY]),
		.pkey_tbl_len = VHCA_PKEYS,
		.sm_lid = state->sm_lid,
		.lid = state->lid,
		.lmc = state->lmc,
		.max_vl_num = 1,
		.sm_sl = state->sm_sl,
		.subnet_timeout = state->subnet_timeout,
		.active_width = state->width,
		.active_speed = state->speed,
		.phys_state = port->link_down ? IB_PORT_PHYS_STATE_POLLING : state->phys_state,
	};
	spin_unlock_irq(&port->lock);
	if (vhca_is_roce(port)) {
		attr->gid_tbl_len = VHCA_ROCE_GIDS;
		attr->lid = 0;
		attr->sm_lid = 0;
	}
	return 0;
}

void vhca_port_change_capabilities(struct vhca_port *port, u32 set, u32 clear)
{
	spin_lock_irq(&port->lock);
	port->config.capabilities = (port->config.capabilities | set) & ~clear;
	vhca_bridge_send_config(port);
	spin_unlock_irq(&port->lock);
}

static int vhca_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
			    struct ib_port_modify *change)
{
	if (mask)
		return -EOPNOTSUPP;
	vhca_port_change_capabilities(to_vhca_port(ibdev), change->set_port_cap_mask,
				      change->clr_port_cap_mask);
	return 0;
}

static int vhca_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey)
{
	if (index >= VHCA_PKEYS)
		return -EINVAL;
	*pkey = READ_ONCE(to_vhca_port(ibdev)->state.pkeys[index]);
	return 0;
}

static int vhca_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	struct vhca_port *port = to_vhca_port(ibdev);

	if (index)
		return -EINVAL;
	spin_lock_irq(&port->lock);
	gid->global.subnet_prefix = cpu_to_be64(port->state.subnet_prefix);
	gid->global.interface_id = cpu_to_be64(port->state.port_guid);
	spin_unlock_irq(&port->lock);
	return 0;
}

static int vhca_get_port_immutable(struct ib_device *ibdev, u32 port_num,
				   struct ib_port_immutable *immutable)
{
	immutable->pkey_tbl_len = VHCA_PKEYS;
	immutable->gid_tbl_len = vhca_is_roce(to_vhca_port(ibdev)) ? VHCA_ROCE_GIDS : 1;
	immutable->core_cap_flags = container_of(ibdev, struct vhca_dev, ibdev)->core_caps;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer vhca_get_link_layer(struct ib_device *ibdev, u32 port_num)
{
	return vhca_is_roce(to_vhca_port(ibdev)) ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

/*
 * A MAD with a GRH buffer came off the wire, where ibsim has already had its
 * say. One without is a zero-hop SMP, or sysfs reading a counter.
 */
static int vhca_process_mad(struct ib_device *ibdev, int flags, u32 port_num,
			    const struct ib_wc *wc, const struct ib_grh *grh,
			    const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
			    u16 *out_pkey_index)
{
	const struct ib_mad_hdr *hdr = &in->mad_hdr;

	might_sleep();
	if (grh || vhca_is_roce(to_vhca_port(ibdev)) ||
	    (hdr->method != IB_MGMT_METHOD_GET && hdr->method != IB_MGMT_METHOD_SET) ||
	    (wc && hdr->attr_id == IB_SMP_ATTR_SM_INFO) ||
	    READ_ONCE(to_vhca_port(ibdev)->knobs.no_agent))
		return IB_MAD_RESULT_SUCCESS;
	if (vhca_bridge_ask(to_vhca_port(ibdev), in, flags & IB_MAD_IGNORE_MKEY, out))
		return IB_MAD_RESULT_FAILURE;
	return IB_MAD_RESULT_SUCCESS |
	       (out->mad_hdr.method & IB_MGMT_METHOD_RESP ? IB_MAD_RESULT_REPLY :
							   IB_MAD_RESULT_CONSUMED);
}

const struct ib_device_ops vhca_port_ops = {
	.get_link_layer = vhca_get_link_layer,
	.get_port_immutable = vhca_get_port_immutable,
	.modify_port = vhca_modify_port,
	.process_mad = vhca_process_mad,
	.query_gid = vhca_query_gid,
	.query_pkey = vhca_query_pkey,
	.query_port = vhca_query_port,
};
