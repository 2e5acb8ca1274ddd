#!/bin/sh
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Adds rxe1 beside rxe0, on a link of its own that leads only to itself.
set -e

modprobe dummy numdummies=0
ip link add rail1 mtu 4200 type dummy
echo 1 >/proc/sys/net/ipv6/conf/rail1/keep_addr_on_down
ip link set rail1 up
ip address add 198.51.100.1/24 dev rail1
ip address add 2001:db8:1::1/64 dev rail1
rdma link add rxe1 type rxe netdev rail1
until cat /sys/class/infiniband/rxe1/ports/1/gid_attrs/types/2 >/dev/null 2>&1; do
	sleep 0.05
done
