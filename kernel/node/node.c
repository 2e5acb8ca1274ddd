// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/cdev.h>
#include <linux/file.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "node/node.h"

#define UDLINK_NR_MINORS	(UDLINK_MAX_PORTS * UDLINK_NR_NODE_TYPES)

/* An open file holds the cdev, which holds dev, which holds the port. */
struct udlink_node {
	struct device dev;
	struct cdev cdev;
	struct udlink_port *port;
	enum udlink_node_type type;
};

static dev_t udlink_first_devt;
static const struct udlink_service_ops *const *udlink_services;
static const struct file_operations udlink_node_fops;

static const struct udlink_service_ops *udlink_service_find(u32 id)
{
	const struct udlink_service_ops *const *service = udlink_services;

	while (*service && (*service)->id != id)
		service++;
	return *service;
}

static int udlink_node_open(struct inode *inode, struct file *file)
{
	struct udlink_node *node = container_of(inode->i_cdev, struct udlink_node, cdev);

	if (!(file->f_mode & FMODE_READ) ||
	    (!(file->f_mode & FMODE_WRITE) && node->type != UDLINK_NODE_MANAGEMENT))
		return -EACCES;

	file->private_data = node;
	return udlink_port_check_access(node->port, current->nsproxy->net_ns) ?:
	       nonseekable_open(inode, file);
}

/* A reference to the port behind a descriptor of udlinkN. */
static struct udlink_port *udlink_node_get_port(int fd)
{
	struct udlink_port *port = ERR_PTR(-EBADF);
	struct file *file = fget(fd);
	struct udlink_node *node;

	if (!file)
		return port;

	node = file->private_data;
	if (file->f_op == &udlink_node_fops && node->type == UDLINK_NODE_DATA)
		port = udlink_port_get(node->port);
	fput(file);
	return port;
}

static void udlink_node_put_ports(struct udlink_port **ports)
{
	int i;

	for (i = 0; i < UDLINK_MAX_RAILS && ports[i]; i++)
		udlink_port_put(ports[i]);
}

/* The caller puts @ports, also after a failure. */
static int udlink_node_get_ports(const struct udlink_setup *setup, struct udlink_port *first,
				 struct udlink_port **ports)
{
	int i, j, err;

	for (i = 0; i <= setup->extra_rails; i++) {
		struct udlink_port *port = i ? udlink_node_get_port(setup->rail_fds[i - 1]) :
					       udlink_port_get(first);

		if (IS_ERR(port))
			return PTR_ERR(port);
		ports[i] = port;

		for (j = 0; j < i; j++)
			if (ports[j] == port)
				return -EINVAL;

		/* Again, since a descriptor can travel to another namespace. */
		err = udlink_port_check_access(port, current->nsproxy->net_ns) ?:
		      udlink_port_update(port);
		if (err)
			return err;
	}
	return 0;
}

static long udlink_node_setup(struct file *file, unsigned int cmd, void __user *arg)
{
	struct udlink_port *ports[UDLINK_MAX_RAILS] = {};
	struct udlink_node *node = file->private_data;
	const struct udlink_service_ops *ops;
	struct udlink_setup setup;
	int result = udlink_ioctl_in(&setup, sizeof(setup), cmd, arg);

	if (result)
		return result;
	ops = udlink_service_find(setup.service);
	if (!ops)
		return -EINVAL;
	if (ops->management != (node->type == UDLINK_NODE_MANAGEMENT))
		return -EACCES;

	result = udlink_setup_check(&setup, ops, node->port) ?:
		 udlink_node_get_ports(&setup, node->port, ports) ?:
		 udlink_setup_install(&setup, ops, ports, !(file->f_mode & FMODE_WRITE), cmd, arg);
	udlink_node_put_ports(ports);
	return result;
}

static long udlink_node_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct udlink_node *node = file->private_data;
	long result;

	switch (UDLINK_IOCTL(cmd)) {
	case UDLINK_IOCTL(UDLINK_IOC_SETUP):
		result = udlink_node_setup(file, cmd, (void __user *)arg);
		break;
	case UDLINK_IOCTL(UDLINK_IOC_QUERY_PORT):
		result = udlink_ioctl_query_port(node->port, NULL, cmd, (void __user *)arg);
		break;
	default:
		result = -ENOTTY;
	}
	return udlink_ioctl_result(node->port, result);
}

static const struct file_operations udlink_node_fops = {
	.owner = THIS_MODULE,
	.open = udlink_node_open,
	.unlocked_ioctl = udlink_node_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static char *udlink_node_path(UDLINK_DEVNODE_CONST struct device *dev, umode_t *mode)
{
	if (mode && container_of(dev, struct udlink_node, dev)->type == UDLINK_NODE_DATA)
		*mode = 0666;
	return kasprintf(GFP_KERNEL, "infiniband/%s", dev_name(dev));
}

static void udlink_node_release(struct device *dev)
{
	struct udlink_node *node = container_of(dev, struct udlink_node, dev);

	udlink_port_put(node->port);
	kfree(node);
}

static struct class udlink_classes[UDLINK_NR_NODE_TYPES] = {
	[UDLINK_NODE_DATA] = {
		.name = "udlink",
		.dev_groups = udlink_port_groups,
		.devnode = udlink_node_path,
		.dev_release = udlink_node_release,
	},
	[UDLINK_NODE_MANAGEMENT] = {
		.name = "udlink_mad",
		.dev_groups = udlink_port_identity_groups,
		.devnode = udlink_node_path,
		.dev_release = udlink_node_release,
	},
};

struct device *udlink_node_add(struct udlink_port *port, enum udlink_node_type type)
{
	struct udlink_node *node = kzalloc(sizeof(*node), GFP_KERNEL);
	int err;

	if (!node)
		return ERR_PTR(-ENOMEM);
	node->port = udlink_port_get(port);
	node->type = type;

	device_initialize(&node->dev);
	node->dev.class = &udlink_classes[type];
	node->dev.parent = port->ibdev->dev.parent;
	node->dev.devt = udlink_first_devt + port->index * UDLINK_NR_NODE_TYPES + type;
	dev_set_drvdata(&node->dev, port);

	cdev_init(&node->cdev, &udlink_node_fops);
	node->cdev.owner = THIS_MODULE;

	err = dev_set_name(&node->dev, "%s%u", udlink_classes[type].name, port->index) ?:
	      cdev_device_add(&node->cdev, &node->dev);
	if (err) {
		put_device(&node->dev);
		return ERR_PTR(err);
	}
	return &node->dev;
}

void udlink_node_remove(struct device *dev)
{
	cdev_device_del(&container_of(dev, struct udlink_node, dev)->cdev, dev);
	put_device(dev);
}

int udlink_nodes_init(const struct udlink_service_ops *const *services)
{
	int err = alloc_chrdev_region(&udlink_first_devt, 0, UDLINK_NR_MINORS, "udlink");

	if (err)
		return err;
	udlink_services = services;
	udlink_sysfs_init();

	err = class_register(&udlink_classes[UDLINK_NODE_DATA]);
	if (err)
		goto unregister_region;

	err = class_register(&udlink_classes[UDLINK_NODE_MANAGEMENT]);
	if (err)
		goto unregister_data_class;
	return 0;

unregister_data_class:
	class_unregister(&udlink_classes[UDLINK_NODE_DATA]);
unregister_region:
	unregister_chrdev_region(udlink_first_devt, UDLINK_NR_MINORS);
	return err;
}

void udlink_nodes_exit(void)
{
	class_unregister(&udlink_classes[UDLINK_NODE_MANAGEMENT]);
	class_unregister(&udlink_classes[UDLINK_NODE_DATA]);
	unregister_chrdev_region(udlink_first_devt, UDLINK_NR_MINORS);
}
