#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# OpenSM brings up a three-level fat tree of 2,048 hosts on stock ib_umad.
. "$(dirname "$0")/common.sh"

vhca-fattree 2048 >/tmp/large.net
"$UDLINK_SRC/selftests/vhca/fabric-down"
check "ibsim takes the topology" "$UDLINK_SRC/selftests/vhca/fabric-up" /tmp/large.net
echo "# fabric after $SECONDS s"
check "OpenSM brings the subnet up" vhca sm-start
echo "# subnet after $SECONDS s"
check "every port becomes active" vhca wait-active
check "ibnetdiscover finds the topology" finds_the_topology vhca1
echo "# discovered after $SECONDS s"
check_equal "the SA lists every node" "$(grep -cE '^(Ca|Switch)' /tmp/large.net)" \
	"$(saquery -C vhca2 -t 20000 NR | grep -c NodeDescription)"
check_equal "a burst of SMPs loses none" 20000 "$(vhca-burst vhca3 20000)"
check_equal "no adapter lacked a buffer or queue space" 0 \
	"$(sort -u /sys/kernel/debug/vhca/*/counters/{rx_no_buffer,queue_overflows})"
check "OpenSM ends" vhca sm-stop
tap_end
