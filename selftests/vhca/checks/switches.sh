#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The files in debugfs and the vhca command have their effect, as ib_umad sees it.
. "$(dirname "$0")/common.sh"

files=/sys/kernel/debug/vhca/vhca1

# ask [TIMEOUT]: vhca1 asks host2 for its name.
ask() {
	says host2 smpquery -C vhca1 -t "${1:-5000}" nodedesc "$lid2"
}

is_deaf() {
	! ask 30 2>/dev/null
}

# reaches FILE VALUE
reaches() {
	(($(<"$files/$1") >= $2))
}

# takes_at_least MILLISECONDS COMMAND...
takes_at_least() {
	local start=${EPOCHREALTIME/./}

	"${@:2}" && ((${EPOCHREALTIME/./} - start >= $1 * 1000))
}

vhca configure
lid1=$(vhca lid vhca1) lid2=$(vhca lid vhca2)
check "a query is answered" ask

vhca silence host2
check "a silent node does not answer" is_deaf
vhca unsilence host2
check_fails "an unknown node cannot be silenced" "not found" vhca silence nobody

for switch in silent link_down faults/drop/percent; do
	echo 100 >$files/$switch
	check "$switch stops traffic" is_deaf
	echo 0 >$files/$switch
	check "clearing $switch restores it" wait_for 20 ask
done

vhca set vhca1 spare_mads 1 faults/drop/percent 100
check "spare_mads shields QP0" ask
vhca set vhca1 spare_mads 0 faults/drop/percent 0

received=$(<$files/counters/rx_packets)
vhca set vhca1 faults/duplicate/skip 1 faults/duplicate/times 2
vhca-burst vhca1 4 >/dev/null
check "duplicates are answered too" wait_for 20 reaches counters/rx_packets $((received + 6))
check_equal "hits counts them" 2 "$(vhca get vhca1 faults/duplicate/hits)"

echo 1 >$files/faults/send_error/times
check "ib_mad recovers from SQE" wait_for 20 ask 200
check_equal "the error is counted" 1 "$(<$files/counters/tx_errors)"

echo 300000 >$files/delay_us
check "delay_us delays" takes_at_least 300 ask
vhca set vhca1 delay_us 0 rate 29000
check "rate limits" takes_at_least 450 says 50 vhca-burst vhca1 50
vhca set vhca1 rate 0 stall 1
ask 20000 &
check "stall holds a send, and its AH" wait_for 20 grep -q "^dlid=$lid2 .*sends=[1-9]" $files/ahs
check "qps shows it" grep -q '^qpn=0 state=RTS .* sends=[1-9]' $files/qps
echo 0 >$files/stall
check "and lets it go" wait $!

echo 1024 >$files/mtu
check "mtu shows in PortInfo" says 'NeighborMTU:\.*1024' smpquery -C vhca2 -t 5000 portinfo "$lid1"
check_fails "an MTU is a power of two" "Invalid argument" vhca set vhca1 mtu 1000

# ib_sa makes a new AH for its manager on each of these.
for event in port_active port_err lid_change pkey_change sm_change client_reregister; do
	created=$(<$files/counters/ah_created)
	echo $event >$files/event
	check "$event reaches clients" wait_for 20 reaches counters/ah_created $((created + 1))
done
check_fails "an unknown event is refused" "Invalid argument" vhca set vhca1 event nothing

echo 0 >$files/max_ah
check "max_ah limits AHs" is_deaf
echo 100 >$files/max_ah

vhca-console 'Baselid "host1"[1] 100'
check_equal "the console changes a LID" 100 "$(vhca lid vhca1)"
vhca-console "Baselid \"host1\"[1] $lid1"

echo 1 >$files/stall
ask 20000 2>/dev/null &
wait_for 20 grep -q 'sends=[1-9]' $files/ahs
echo 0 >$files/present
check "an adapter is removed under a stalled send" test ! -e /sys/class/infiniband/vhca1
check_equal "it leaves no object" "0 0 0 0 0" "$(cat $files/counters/live_* | xargs)"
wait
vhca set vhca1 stall 0 present 1
check "it comes back, active" wait_for 20 ask
check_equal "nothing was a violation" 0 "$(<$files/counters/violations)"
tap_end
