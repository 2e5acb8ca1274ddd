// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "support.h"

/* No test gives a port more GIDs than this. */
#define GIDS_IN_USE 16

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

static bool is_active(const char *device, struct udlink_port_info *info)
{
	return !udlink_find_port(device, info) && (info->flags & UDLINK_PORT_ACTIVE);
}

/* A test and its server may both get here, and two subnet managers would contend. */
static void configure_fabric_once(const char *device)
{
	int lock = MUST(or_errno(open("/run/vhca", O_RDONLY | O_CLOEXEC)));
	struct udlink_port_info info;

	REQUIRE(!flock(lock, LOCK_EX));
	if (!udlink_find_port(device, &info) && !info.lid)
		REQUIRE(!shell("vhca configure"));
	flock(lock, LOCK_UN);
	close(lock);
}

struct test_port port_find_named(const char *device)
{
	struct test_port port = {};

	if (!udlink_find_port(device, &port.info) && fabric_is_ib() && !port.info.lid)
		configure_fabric_once(device);
	if (!(port.info.flags & UDLINK_PORT_ACTIVE) && !EVENTUALLY(is_active(device, &port.info)))
		FAIL("%s is not active: %s", device, udlink_last_error());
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

int gid_index_of(const struct test_port *port, const struct udlink_addr *addr)
{
	for (int index = 0; index < GIDS_IN_USE; index++) {
		uint8_t gid[16];

		inet_pton(AF_INET6, file_text("/sys/class/infiniband/%s/ports/%u/gids/%d",
					      port->info.ibdev, port->info.port, index), gid);
		if (!memcmp(gid, addr->gid, sizeof(gid)))
			return index;
	}
	return -1;
}

/*
 * GIDs come from a workqueue after the port is up, and the local IPv6 route from another.
 * The carrier is announced up to a second late, which soft-RoCE passes on as an event.
 */
static void await_settled(const struct test_port *port)
{
	struct udlink_addr ipv4 = addr_of_node(this_node(), AF_INET);

	if (!fabric_is_ib())
		REQUIRE(EVENTUALLY(gid_index_of(port, &ipv4) >= 0 &&
				   gid_index_of(port, &port->addr) >= 0 &&
				   !shell("ip link show eth0 | grep -q 'state UP'") &&
				   !shell("ip route get 2001:db8::%u | grep -q ^local", this_node())));
}

static void vhca_set(const struct test_port *port, const char *name, bool value)
{
	MUST(file_write(value ? "1" : "0", "/sys/kernel/debug/vhca/%s/%s", port->info.ibdev, name));
}

void port_set_link(const struct test_port *port, bool up)
{
	if (fabric_is_ib())
		vhca_set(port, "link_down", !up);
	else
		REQUIRE(!shell("ip link set eth0 %s", up ? "up" : "down"));
	REQUIRE(EVENTUALLY(is_active(port->device, &(struct udlink_port_info){}) == up));
	if (up)
		await_settled(port);
}

void port_remove(const struct test_port *port)
{
	if (fabric_is_ib())
		vhca_set(port, "present", false);
	else
		REQUIRE(!shell("rdma link delete %s", port->info.ibdev));
}

void port_renew(struct test_port *port)
{
	if (!access(port->sysfs, F_OK))
		port_remove(port);
	if (fabric_is_ib()) {
		vhca_set(port, "link_down", false);
		vhca_set(port, "present", true);
	} else {
		REQUIRE(!shell("ip link set eth0 up && rdma link add rxe0 type rxe netdev eth0"));
	}
	*port = port_find_named(port->device);
	await_settled(port);
}
