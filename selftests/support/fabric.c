// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support.h"

bool fabric_is_ib(void)
{
	const char *fabric = getenv("UDLINK_FABRIC");

	return fabric && !strcmp(fabric, "ib");
}

unsigned int this_node(void)
{
	const char *node = getenv("UDLINK_NODE");

	if (!node)
		FAIL("this test runs in a guest: see selftests/vm/run");
	return atoi(node);
}

struct udlink_addr addr_of_ip(const char *ip)
{
	struct udlink_addr addr = { .flags = UDLINK_ADDR_GRH, .gid = { [10] = 0xff, 0xff } };

	if (strchr(ip, ':'))
		REQUIRE(inet_pton(AF_INET6, ip, addr.gid) == 1);
	else
		REQUIRE(inet_pton(AF_INET, ip, addr.gid + 12) == 1);
	return addr;
}

struct udlink_addr addr_of_node(unsigned int node, int family)
{
	char ip[INET6_ADDRSTRLEN];

	snprintf(ip, sizeof(ip), "%s%u", family == AF_INET ? "192.0.2." : "2001:db8::", node);
	return addr_of_ip(ip);
}

struct udlink_addr addr_variant(struct udlink_addr addr, unsigned int number)
{
	addr.flags |= UDLINK_ADDR_GRH;
	addr.flow_label = number + 1;
	return addr;
}

static bool is_active(const char *device)
{
	struct udlink_port_info info;

	return !udlink_find_port(device, &info) && (info.flags & UDLINK_PORT_ACTIVE);
}

struct test_port port_find_named(const char *device)
{
	struct test_port port = {};

	if (!EVENTUALLY(is_active(device)))
		FAIL("%s is not active: %s", device, udlink_last_error());
	MUST(udlink_find_port(device, &port.info));
	snprintf(port.device, sizeof(port.device), "%s:%u", port.info.ibdev, port.info.port);
	sprintf(port.sysfs, "/sys/class/udlink/udlink%u", port.info.index);
	sprintf(port.node, "/dev/infiniband/udlink%u", port.info.index);
	sprintf(port.mad_node, "/dev/infiniband/udlink_mad%u", port.info.index);

	if (port.info.link_layer == UDLINK_LINK_ETHERNET) {
		port.addr = addr_of_node(this_node(), AF_INET6);
	} else {
		port.addr.lid = port.info.lid;
		memcpy(port.addr.gid, port.info.gid, sizeof(port.addr.gid));
	}
	return port;
}

struct test_port port_find(enum side side)
{
	if (!fabric_is_ib())
		return port_find_named("rxe0");
	return port_find_named(side == NEAR ? "vhca0" : "vhca1");
}

/* GIDs come from a workqueue, some time after the port is up. */
static bool has_both_gids(void)
{
	return !shell("gids=$(cat /sys/class/infiniband/rxe0/ports/1/gids/[0-7]); %s",
		      "case $gids in *2001:0db8*ffff:c000*|*ffff:c000*2001:0db8*) ;; *) false; esac");
}

void roce_set_link(const struct test_port *port, bool up)
{
	REQUIRE(!shell("ip link set eth0 %s", up ? "up" : "down"));
	REQUIRE(EVENTUALLY(is_active(port->device) == up));
	if (up)
		REQUIRE(EVENTUALLY(has_both_gids()));
}

void roce_remove_device(void)
{
	REQUIRE(!shell("rdma link delete rxe0"));
}

struct test_port roce_add_device(void)
{
	REQUIRE(!shell("ip link set eth0 up && rdma link add rxe0 type rxe netdev eth0"));
	REQUIRE(EVENTUALLY(has_both_gids()));
	return port_find(NEAR);
}
