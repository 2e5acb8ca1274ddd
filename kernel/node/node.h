/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a process sees: a port's two device nodes, and an endpoint's file and rings. */
#ifndef UDLINK_NODE_H
#define UDLINK_NODE_H

#include <linux/fs.h>

#include "endpoint/endpoint.h"

enum udlink_node_type {
	UDLINK_NODE_DATA,		/* udlinkN */
	UDLINK_NODE_MANAGEMENT,		/* udlink_madN */
	UDLINK_NR_NODE_TYPES
};

/* @services ends with NULL. */
int __must_check udlink_nodes_init(const struct udlink_service_ops *const *services);
void udlink_nodes_exit(void);

struct device *udlink_node_add(struct udlink_port *port, enum udlink_node_type type);
void udlink_node_remove(struct device *dev);

/* Among this module's files, from the lowest up. */

/* sysfs.c. For a device whose driver data is the port. */
extern const struct attribute_group *udlink_port_groups[];
extern const struct attribute_group *udlink_port_identity_groups[];
void udlink_sysfs_init(void);

/* rings.c. Takes the sizes from @setup, and fills in its offsets. */
int __must_check udlink_rings_create(struct udlink_ep *ep, struct udlink_setup *setup);
void udlink_rings_destroy(struct udlink_ep *ep);
/* A page of the mapping, or ERR_PTR(). */
struct page *udlink_rings_page(struct udlink_ep *ep, pgoff_t index);

/* file.c */
extern const struct file_operations udlink_ep_fops;
/* Closes @ep, and drops its rings and the file's reference. */
void udlink_file_let_go(struct udlink_ep *ep);
/* @ep is NULL on a node. */
long udlink_ioctl_query_port(struct udlink_port *port, struct udlink_ep *ep, unsigned int cmd,
			     void __user *arg);
long udlink_ioctl_result(struct udlink_port *port, long result);

/* setup.c. The check fills in the defaults. */
int __must_check udlink_setup_check(struct udlink_setup *setup, const struct udlink_service_ops *ops,
				    struct udlink_port *port);
/* Makes the endpoint, copies @setup out and returns the descriptor. */
int udlink_setup_install(struct udlink_setup *setup, const struct udlink_service_ops *ops,
			 struct udlink_port *const *ports, bool query_only, unsigned int cmd,
			 void __user *arg);

#endif
