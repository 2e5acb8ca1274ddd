// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module, and plugging its adapters in and out. */
#include <linux/module.h>
#include <linux/platform_device.h>

#include "vhca.h"

#define VHCA_SMI_CAPS	(RDMA_CORE_CAP_IB_MAD | RDMA_CORE_CAP_IB_SMI)

struct vhca_port vhca_ports[VHCA_ADAPTERS];
EXPORT_SYMBOL_GPL(vhca_ports);

/* What DMA is mapped for. It bounces if the kernel was started with swiotlb=force. */
static struct platform_device *vhca_bus_device;

static int vhca_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibdev);

	*attr = (struct ib_device_attr){
		.sys_image_guid = cpu_to_be64(READ_ONCE(port->state.system_guid)),
		.max_qp = VHCA_MAX_QPN,
		.max_qp_wr = VHCA_MAX_WR,
		.device_cap_flags = IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_CURR_QP_STATE_MOD,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
		.max_send_sge = VHCA_MAX_SGE,
		.max_recv_sge = VHCA_MAX_SGE,
		.max_srq = INT_MAX,
		.max_srq_wr = VHCA_MAX_WR,
		.max_srq_sge = VHCA_MAX_SGE,
		.max_cq = INT_MAX,
		.max_cqe = VHCA_MAX_CQE,
		.max_pd = INT_MAX,
		.max_ah = min_t(u32, READ_ONCE(port->knobs.max_ah), INT_MAX),
		.max_pkeys = VHCA_PKEYS,
	};
	if (!port->profile->real)
		return 0;

	attr->device_cap_flags |= IB_DEVICE_MEM_MGT_EXTENSIONS;
	attr->page_size_cap = PAGE_SIZE;
	attr->max_fast_reg_page_list_len = VHCA_MAX_MR_PAGES;
	attr->max_qp_rd_atom = VHCA_MAX_READS;
	attr->max_qp_init_rd_atom = VHCA_MAX_READS;
	return 0;
}

static int vhca_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibpd->device);

	might_sleep();
	if (vhca_verb_fails(port, VHCA_FAULT_ALLOC_PD))
		return -ENOMEM;
	vhca_count(port, VHCA_LIVE_PD);
	return 0;
}

static int vhca_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct vhca_port *port = to_vhca_port(ibpd->device);

	might_sleep();
	if (atomic_read(&ibpd->usecnt))
		vhca_violation(port, "PD freed while in use");
	vhca_uncount(port, VHCA_LIVE_PD);
	return 0;
}

static const struct ib_device_ops vhca_device_ops = {
	.owner = THIS_MODULE,
	.alloc_pd = vhca_alloc_pd,
	.dealloc_pd = vhca_dealloc_pd,
	.query_device = vhca_query_device,
	INIT_RDMA_OBJ_SIZE(ib_pd, vhca_pd, ibpd),
};

static int vhca_describe(struct vhca_port *port, struct ib_device *ibdev)
{
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = num_possible_cpus();
	ibdev->local_dma_lkey = VHCA_LKEY;
	ib_set_device_ops(ibdev, &vhca_device_ops);
	ib_set_device_ops(ibdev, &vhca_port_ops);
	ib_set_device_ops(ibdev, &vhca_ah_ops);
	ib_set_device_ops(ibdev, &vhca_cq_ops);
	ib_set_device_ops(ibdev, &vhca_qp_ops);
	ib_set_device_ops(ibdev, &vhca_srq_ops);
	ib_set_device_ops(ibdev, &vhca_mcast_ops);
	ib_set_device_ops(ibdev, &vhca_mr_ops);
	ibdev->ops.driver_id = port->profile->driver;

	spin_lock_irq(&port->lock);
	ibdev->node_guid = cpu_to_be64(port->state.node_guid);
	memcpy(ibdev->node_desc, port->state.description, sizeof(ibdev->node_desc));
	spin_unlock_irq(&port->lock);
	/* The bridge has yet to say which node this is. */
	return ibdev->node_guid ? 0 : -ENOLINK;
}

/* Its addresses are the GIDs. No frame passes it. */
static int vhca_attach_netdev(struct vhca_port *port, struct ib_device *ibdev)
{
	struct net_device *ndev;
	char name[IFNAMSIZ];
	int err;

	snprintf(name, sizeof(name), "vhcaeth%u", port->index);
	ndev = dev_get_by_name(&init_net, name);
	if (!ndev)
		return -ENODEV;
	memcpy(port->mac, ndev->dev_addr, ETH_ALEN);
	err = ib_device_set_netdev(ibdev, ndev, 1);
	dev_put(ndev);
	return err;
}

static struct vhca_dev *vhca_register(struct vhca_port *port, const char *kind, u32 core_caps)
{
	struct device *dma_device = port->profile->real ? &vhca_bus_device->dev : NULL;
	struct vhca_dev *dev = ib_alloc_device(vhca_dev, ibdev);
	char name[IB_DEVICE_NAME_MAX];
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	dev->port = port;
	dev->core_caps = core_caps;
#ifdef VHCA_HAVE_SMI_DEVICES
	if (core_caps == VHCA_SMI_CAPS)
		dev->ibdev.type = RDMA_DEVICE_TYPE_SMI;
#endif
	snprintf(name, sizeof(name), "%s%u", kind, port->index);

	err = vhca_describe(port, &dev->ibdev);
	if (!err && vhca_is_roce(port))
		err = vhca_attach_netdev(port, &dev->ibdev);
	err = err ?: ib_register_device(&dev->ibdev, name, dma_device);
	if (!err)
		return dev;
	ib_dealloc_device(&dev->ibdev);
	return ERR_PTR(err);
}

static void vhca_unregister(struct vhca_dev **dev)
{
	if (!*dev)
		return;
	ib_unregister_device(&(*dev)->ibdev);
	ib_dealloc_device(&(*dev)->ibdev);
	WRITE_ONCE(*dev, NULL);
}

static int vhca_plug(struct vhca_port *port)
{
	struct vhca_dev *dev;

	vhca_port_set_event_target(port, NULL);
	dev = port->profile->planes ? vhca_register(port, "smi", VHCA_SMI_CAPS) : NULL;
	if (IS_ERR(dev))
		return PTR_ERR(dev);
	port->smi_dev = dev;

	dev = vhca_register(port, "vhca", port->profile->core_caps);
	if (IS_ERR(dev)) {
		vhca_unregister(&port->smi_dev);
		return PTR_ERR(dev);
	}
	vhca_port_set_event_target(port, &dev->ibdev);
	WRITE_ONCE(port->dev, dev);
	return 0;
}

static void vhca_unplug(struct vhca_port *port)
{
	enum vhca_counter live;

	vhca_port_set_event_target(port, NULL);
	WRITE_ONCE(port->removing, true);
	vhca_kick(port);
	vhca_unregister(&port->smi_dev);
	vhca_unregister(&port->dev);
	WRITE_ONCE(port->removing, false);
	vhca_port_change_capabilities(port, 0, U32_MAX);

	for (live = VHCA_LIVE_PD; live <= VHCA_LIVE_AH; live++)
		if (atomic64_read(&port->counters[live]))
			vhca_violation(port, "objects outlived their device");
}

/* Replaces the adapter. */
int vhca_set_profile(struct vhca_port *port, const char *name)
{
	const struct vhca_profile *profile = vhca_profile_find(name);
	int err;

	if (!profile)
		return -EINVAL;
	mutex_lock(&port->plug_mutex);
	if (port->dev)
		vhca_unplug(port);
	WRITE_ONCE(port->profile, profile);
	err = vhca_plug(port);
	mutex_unlock(&port->plug_mutex);
	return err;
}

int vhca_set_present(struct vhca_port *port, bool present)
{
	int err = 0;

	mutex_lock(&port->plug_mutex);
	if (present && !port->dev)
		err = vhca_plug(port);
	else if (!present && port->dev)
		vhca_unplug(port);
	mutex_unlock(&port->plug_mutex);
	return err;
}

static int vhca_port_init(struct vhca_port *port)
{
	port->index = port - vhca_ports;
	port->profile = vhca_profile_find(NULL);
	port->knobs.max_ah = VHCA_DEFAULT_MAX_AH;
	port->knobs.reorder_us = USEC_PER_MSEC;
	port->state.state = IB_PORT_DOWN;
	port->config.mtu = IB_MTU_4096;
	/* Distinct QPNs show up a consumer that takes its peer's for its own. */
	port->next_qpn = (port->index + 1) << 12;
	prandom_seed_state(&port->random, port->index);
	mutex_init(&port->plug_mutex);
	spin_lock_init(&port->lock);
	xa_init_flags(&port->qps, XA_FLAGS_ALLOC);
	xa_init_flags(&port->mrs, XA_FLAGS_ALLOC);
	INIT_LIST_HEAD(&port->ahs);
	INIT_LIST_HEAD(&port->attachments);
	INIT_LIST_HEAD(&port->ready_qps);
	INIT_LIST_HEAD(&port->fired_cqs);
	INIT_LIST_HEAD(&port->stopped_qps);
	INIT_LIST_HEAD(&port->inbound);
	return vhca_link_init(port);
}

static void vhca_ports_exit(void)
{
	struct vhca_port *port;

	vhca_for_each_port(port)
		vhca_set_present(port, false);
	vhca_for_each_port(port) {
		vhca_link_exit(port);
		xa_destroy(&port->qps);
		xa_destroy(&port->mrs);
	}
	platform_device_unregister(vhca_bus_device);
}

static int __init vhca_init(void)
{
	const struct platform_device_info bus = { .name = "vhca", .dma_mask = U64_MAX };
	struct vhca_port *port;
	int err = 0;

	vhca_bus_device = platform_device_register_full(&bus);
	if (IS_ERR(vhca_bus_device))
		return PTR_ERR(vhca_bus_device);
	dma_set_max_seg_size(&vhca_bus_device->dev, SZ_2G);
	/* So that RC can be tried with bounce buffers too. */
	dma_set_min_align_mask(&vhca_bus_device->dev, PAGE_SIZE - 1);

	/* A port whose set-up failed is still fit for vhca_ports_exit(). */
	vhca_for_each_port(port)
		err = vhca_port_init(port) ?: err;
	if (!err)
		err = vhca_bridge_init();
	if (err) {
		vhca_ports_exit();
		return err;
	}
	vhca_debugfs_init();
	return 0;
}

static void __exit vhca_exit(void)
{
	vhca_debugfs_exit();
	vhca_bridge_exit();
	vhca_ports_exit();
}

module_init(vhca_init);
module_exit(vhca_exit);
MODULE_DESCRIPTION("Virtual InfiniBand adapter for tests");
MODULE_LICENSE("Dual BSD/GPL");
