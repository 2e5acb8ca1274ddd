// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module, and the ib_core client that gives each port its nodes. */
#include <linux/module.h>

#include "datagram/datagram.h"
#include "mad/mad.h"
#include "message/message.h"
#include "node/node.h"

static const struct udlink_service_ops *const udlink_services[] = {
	&udlink_datagram_service,
	&udlink_mad_service,
	&udlink_message_service,
	NULL
};

/* What we made for one port of a device. All NULL if it is of no use to us. */
struct udlink_instance {
	struct udlink_port *port;
	struct device *nodes[UDLINK_NR_NODE_TYPES];
};

static struct ib_client udlink_client;

static struct udlink_instance *udlink_instance(struct ib_device *ibdev,
					       struct udlink_instance *instances, u32 num)
{
	return &instances[num - rdma_start_port(ibdev)];
}

static void udlink_instance_destroy(struct udlink_instance *instance)
{
	int type;

	for (type = 0; type < UDLINK_NR_NODE_TYPES; type++)
		if (instance->nodes[type])
			udlink_node_remove(instance->nodes[type]);
	if (instance->port)
		udlink_port_remove(instance->port);
	*instance = (struct udlink_instance) {};
}

static int udlink_instance_create(struct udlink_instance *instance, struct ib_device *ibdev, u32 num)
{
	struct udlink_port *port = udlink_port_add(ibdev, num);
	int type;

	if (IS_ERR(port))
		return PTR_ERR(port);
	instance->port = port;

	for (type = 0; type < UDLINK_NR_NODE_TYPES; type++) {
		struct device *node = udlink_node_add(port, type);

		if (IS_ERR(node)) {
			udlink_instance_destroy(instance);
			return PTR_ERR(node);
		}
		instance->nodes[type] = node;
	}
	return 0;
}

static int udlink_add_device(struct ib_device *ibdev)
{
	struct udlink_instance *instances;
	u32 num;
	int err;

	if (!udlink_device_wanted(dev_name(&ibdev->dev)))
		return -EOPNOTSUPP;

	instances = kcalloc(ibdev->phys_port_cnt, sizeof(*instances), GFP_KERNEL);
	if (!instances)
		return -ENOMEM;

	rdma_for_each_port(ibdev, num) {
		if (!udlink_port_supported(ibdev, num))
			continue;
		err = udlink_instance_create(udlink_instance(ibdev, instances, num), ibdev, num);
		if (err)
			dev_warn(&ibdev->dev, "udlink cannot use port %u: %pe\n", num, ERR_PTR(err));
	}
	ib_set_client_data(ibdev, &udlink_client, instances);
	return 0;
}

static void udlink_remove_device(struct ib_device *ibdev, void *instances)
{
	u32 num;

	rdma_for_each_port(ibdev, num)
		udlink_instance_destroy(udlink_instance(ibdev, instances, num));
	kfree(instances);
}

static struct ib_client udlink_client = {
	.name = "udlink",
	.add = udlink_add_device,
	.remove = udlink_remove_device,
};

static int __init udlink_init(void)
{
	int err = udlink_work_init();

	if (err)
		return err;
	udlink_accounts_init();

	err = udlink_ports_init();
	if (err)
		goto exit_work;
	err = udlink_ud_init();
	if (err)
		goto exit_ports;
	err = udlink_nodes_init(udlink_services);
	if (err)
		goto exit_ud;
	udlink_groups_init();
	err = ib_register_client(&udlink_client);
	if (err)
		goto exit_nodes;
	return 0;

exit_nodes:
	udlink_groups_exit();
	udlink_nodes_exit();
exit_ud:
	udlink_ud_exit();
exit_ports:
	udlink_ports_exit();
exit_work:
	udlink_work_exit();
	return err;
}

static void __exit udlink_exit(void)
{
	/* This also stops the endpoints that were still saying goodbye. */
	ib_unregister_client(&udlink_client);
	udlink_eps_exit();
	udlink_known_exit();

	udlink_groups_exit();
	udlink_nodes_exit();
	udlink_ud_exit();
	udlink_ports_exit();
	udlink_work_exit();
}

module_init(udlink_init);
module_exit(udlink_exit);

MODULE_DESCRIPTION("InfiniBand and RoCE datagrams through shared rings");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(UDLINK_VERSION);
