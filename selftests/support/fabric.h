/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Which ports a test uses, and how they reach each other, on either fabric. */
#ifndef SUPPORT_FABRIC_H
#define SUPPORT_FABRIC_H

#include <stdbool.h>
#include <udlink.h>

/* vhca0 and vhca1 on InfiniBand. On RoCE both are rxe0, which loops back. */
enum side { NEAR, FAR };

struct test_port {
	struct udlink_port_info info;
	/* Reaches this port: its LID, or its IPv6 address. The QPN is 0. */
	struct udlink_addr addr;
	char device[80];
	char sysfs[48];
	char node[48];
	char mad_node[48];
};

bool fabric_is_ib(void);

/* Waits until the port exists and is active. A new InfiniBand fabric is brought up first. */
struct test_port port_find(enum side side);
struct test_port port_find_named(const char *device);

/* An IPv4 or IPv6 address as a RoCE destination. */
struct udlink_addr addr_of_ip(const char *ip);
/* Node N of this run, over AF_INET or AF_INET6. */
struct udlink_addr addr_of_node(unsigned int node, int family);
/* The same place under a flow label of its own, and so a new destination. */
struct udlink_addr addr_variant(struct udlink_addr addr, unsigned int number);

/* Where a GID lies in the port's table, or -1. */
int gid_index_of(const struct test_port *port, const struct udlink_addr *addr);

/* $UDLINK_NODE */
unsigned int this_node(void);

/* These return once udlink has seen the change. */
void port_set_link(const struct test_port *port, bool up);
void port_remove(const struct test_port *port);
/* Replaces the device, whatever was done to it, and updates port. */
void port_renew(struct test_port *port);

#endif
