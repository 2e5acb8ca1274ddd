# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=dash
#
# Making and unmaking a guest's fabric: at boot, and between tests.

# within SECONDS COMMAND...: try until COMMAND succeeds.
within() {
	local tries=$(($1 * 10))

	shift
	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || return
		sleep 0.1
	done
}

# Addresses are usable at once, and outlive a link flap.
network_up() {
	local ipv6=/proc/sys/net/ipv6/conf

	echo 0 >$ipv6/default/accept_dad
	echo 0 >$ipv6/eth0/accept_dad
	echo 1 >$ipv6/eth0/keep_addr_on_down
	ip link set lo up &&
		ip link set eth0 mtu "$UDLINK_MTU" up &&
		ip addr add "192.0.2.$UDLINK_NODE/24" dev eth0 &&
		ip addr add "2001:db8::$UDLINK_NODE/64" dev eth0
}

network_down() {
	local path

	for path in /sys/class/net/*; do
		case ${path##*/} in
		lo | eth0) ;;
		*) [ ! -d "$path" ] || ip link delete "${path##*/}" ;;
		esac
	done
	/sbin/ip -force -batch - <<-END
		address flush dev eth0
		link set eth0 down
		neighbour flush dev eth0 nud all
	END
	printf 'qdisc delete dev eth0 %s\n' root ingress | /sbin/tc -force -batch - 2>/dev/null
	return 0
}

# The link-local, IPv4 and IPv6 GIDs arrive from a workqueue.
has_gids() {
	read -r _ </sys/class/infiniband/rxe0/ports/1/gid_attrs/types/2
} 2>/dev/null

# Linux announces a carrier up to a second late, which soft-RoCE would pass on as an event.
has_carrier() {
	/sbin/ip link show eth0 | grep -q 'state UP'
}

roce_up() {
	/sbin/modprobe -a crypto-crc32 rdma_rxe ib_uverbs ib_umad rdma_ucm &&
		within 20 has_carrier &&
		rdma link add rxe0 type rxe netdev eth0 &&
		within 20 has_gids
}

roce_down() {
	local path

	for path in /sys/class/infiniband/*; do
		[ ! -e "$path" ] || rdma link delete "${path##*/}" || return
	done
}

# The fabric's daemons stay out of the cgroup of the command.
ib_up() (
	echo 0 >/sys/fs/cgroup/cgroup.procs
	/sbin/modprobe -a ib_uverbs ib_umad &&
		"$UDLINK_SRC/selftests/vhca/fabric-up" ${UDLINK_TOPOLOGY:+"$UDLINK_TOPOLOGY"}
)

ib_down() {
	"$UDLINK_SRC/selftests/vhca/fabric-down"
}

fabric_up() {
	network_up && "${UDLINK_FABRIC}_up"
}

fabric_down() {
	"${UDLINK_FABRIC}_down" && network_down
}

# empty_cgroup PATH
empty_cgroup() {
	echo 1 >"$1/cgroup.kill"
	within 20 grep -q 'populated 0' "$1/cgroup.events"
}

# The messages that have gone from one endpoint of this node to another without the adapter.
local_messages() {
	local file count sum=0

	for file in /sys/class/udlink/*/counters/local_messages; do
		[ ! -e "$file" ] || { read -r count <"$file" && sum=$((sum + count)); }
	done
	echo $sum
}

is_unused() {
	local count

	echo 1 >/sys/module/udlink/parameters/drop_lingering
	read -r count </sys/module/udlink/refcnt && [ "$count" = 0 ]
}

# Unload udlink, after any test modules that build on it.
unload() {
	local holder

	[ -d /sys/module/udlink ] || return 0
	for holder in /sys/module/udlink/holders/*; do
		[ ! -e "$holder" ] || rmmod "${holder##*/}"
	done
	within 5 is_unused && rmmod udlink
}
