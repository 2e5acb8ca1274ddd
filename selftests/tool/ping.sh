#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# udlink ping and udlink serve on one node: output, rights, and each way to fail.
. "$(dirname "$0")/common.sh"

self=2001:db8::1
node=/dev/infiniband/udlink_mad0

check_run "ping prints each reply and a summary" 0 "^mad ping from rxe0:1 to node1
seq=1 bytes=256 time=[0-9.]+ us
seq=2 .*
2 sent, 2 received, 0 lost
round trip in us: min .*, p99 " udlink ping -c 2 "${patient[@]}" node1
check_json "ping --json has ordered percentiles" '.sent == 20 and .received == 20 and .error == null and
	(.latency_us | [0, .min, .p50, .p90, .p99, .max] | . == sort and .[1] > 0)' \
	udlink ping --json -c 20 "${patient[@]}" $self
start udlink ping -c 0 -i 0.05 -W 60 $self
read -r _ <&"$rest"
check "an interrupt ends an endless ping" stop
check "with its summary" grep -q ' received, 0 lost$' <&"$rest"

check_run "a bad target is explained" 2 "'1.2.3' is no target; give an IP" udlink ping 1.2.3
check_run "a bad variable is explained" 2 "UDLINK_POLL is 'fast'; set it to" env UDLINK_POLL=fast udlink ping $self
check_run "no route is explained" 1 "no route to the target; check .*'ip route'" udlink ping -c 1 198.51.100.1
check_run "nothing coming back is a failure" 1 '"received":0,.*"latency_us":null,"error":"(no reply|the target is unr)' \
	udlink ping --json "${hasty[@]}" 2001:db8::99
check_run "a MAD's size is fixed" 2 'a MAD always has 256 bytes; for more' udlink ping -s 257 $self
check_run "a datagram fits the MTU" 2 'over the MTU of rxe0:1; give -s 4096 or less' udlink ping -m dgram -s 4097 $self
check_run "a missing server is explained" 1 "no server announces itself there; run 'udlink serve'" \
	udlink ping -m dgram -c 1 -W 60 $self
check_run "QP1 takes no datagrams" 1 'no right to send to that QP' udlink ping -m dgram $self,qpn=1
check_run "another partition is explained" 1 'set UDLINK_PKEY' udlink ping -m dgram $self,qpn=9,pkey=0x8001
check_run "a damaged message address is explained" 2 "cannot use the server's message address" udlink ping -m msg msg:00

check_run "a user is told which node is closed" 2 "no permission to open $node.*run as root or ask for read access" \
	"${nobody[@]}" udlink ping $self
check_run "and that finding a server needs rights" 2 "give the whole address that 'udlink serve' prints" \
	"${nobody[@]}" udlink ping -m dgram $self
chmod o+r $node
check "query rights are enough for a MAD ping" "${nobody[@]}" udlink ping -c 1 "${patient[@]}" $self
chmod o-r $node
mv $node $node.away
check_run "a missing node is explained" 2 "$node, the device node of rxe0:1, is missing; in a container" udlink ping $self
mknod $node c 1 3
check_run "so is one left from an earlier port" 2 "$node is not the present device node" udlink ping $self
mv $node.away $node

start "${nobody[@]}" udlink serve --json --max-size 100000
check_equal "a user's server cannot be asked for" false "$(jq .discoverable <<<"$line")"
address=$(jq -r .address <<<"$line")
for trial in dgram:0 dgram:4096 msg:0 msg:100000; do
	check_json "a user pings it with $trial bytes" ".received == 2 and .size == ${trial#*:}" \
		"${nobody[@]}" udlink ping --json -m ${trial%:*} -s ${trial#*:} -c 2 "${patient[@]}" "$address"
done
check_run "the server's limit is explained" 1 'takes at most 100000 bytes; give a lower -s' \
	udlink ping -m msg -s 100001 "${patient[@]}" "$address"
check_run "a message address of the other IP family is explained" 2 'not both .*UDLINK_GID_INDEX' \
	env UDLINK_GID_INDEX=0 udlink ping -m msg "$address"
check "the server forgets clients that left" wait_for 60 grep -qx 0 /sys/class/udlink/udlink0/counters/peers
check "a signal ends it well" stop
for mode in dgram msg; do
	check_run "a $mode ping to it then fails" 1 "check that 'udlink serve' runs there" \
		udlink ping -m $mode "${hasty[@]}" "$address"
done

for trial in dgram:1000 msg:300000; do
	size=${trial#*:}
	start false_server "${trial%:*}"
	check_run "a ${trial%:*} ping checks every byte" 1 "seq=1 byte $((size - 1)) of the reply is wrong.*
seq=2 the reply has $((size - 1)) bytes, not $size.*
3 sent, 1 received, 0 lost, 2 corrupted" udlink ping -m "${trial%:*}" -s "$size" -c 3 "${patient[@]}" "$line"
	stop
done

start sh -c 'exec udlink serve 2>&1'
ip link set eth0 down
wait_for 60 grep -q DOWN /sys/class/infiniband/rxe0/ports/1/state
check_run "a port that is down is explained" 2 'rxe0:1 is not active \(its state is down\); bring its network' \
	udlink ping $self
rdma link delete rxe0
wait "$pid"
check_equal "the server ends with its port" \
	"2 udlink: rxe0:1 is gone; serve again once 'udlink devices' lists it" "$? $(cat <&"$rest")"
tap_end
