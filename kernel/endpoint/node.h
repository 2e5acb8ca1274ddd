/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A port's two device nodes. */
#ifndef UDLINK_NODE_H
#define UDLINK_NODE_H

#include <linux/types.h>

struct device;
struct udlink_port;
struct udlink_service_ops;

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

#endif
