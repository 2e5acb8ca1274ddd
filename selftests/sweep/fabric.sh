#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The sweep on awkward.net, as that fabric goes from new to healthy to broken.
. "$(dirname "$0")/common.sh"

big='"big" \(0x0000000000200000\)' small='"small" \(0x0000000000200001\)'

# appears PATTERN: in the output of the repeating sweep.
appears() {
	wait_for 60 grep -qE "$1" changes || holds changes "$1"
}

vhca-console 'Unlink "big"[72]'
check "with no manager the fabric is unhealthy" exits 1 out "${sweep[@]}"
check "which is its one problem" holds out '^Swept 7 nodes' '^1 problem' 'no subnet manager runs; 8 links wait'

check "OpenSM starts" vhca sm-start
check "then it is healthy" exits 0 saved.json "${sweep[@]}" --format json

plant big 65 PortCounters.{SymbolErrorCounter=7,VL15Dropped=9} PortCountersExtended.PortXmitData=$((1 << 40))
plant dual 2 PortCounters.{LinkDownedCounter=255,PortRcvErrors=3,PortXmitWait=5000}
check "errors make it unhealthy" exits 1 errors.json "${sweep[@]}" --format json
check "ibnetdiscover finds the same nodes and links" same_topology errors.json $((7 + 2 * 8))
check "perfquery reads the same counters on every port" same_counters errors.json true 92
check "a counter passes 32 bits" holds errors.json '"PortXmitData":1099511[0-9]{6},'

printf 'SymbolErrorCounter=7\r\nPortXmitWait=1000\r\n' >thresholds
printf '\xef\xbb\xbf# rack 3\r\n 0X0000000000100002  "login" \r\n' >names
check "it reads the operator's files" exits 1 out "${sweep[@]}" --thresholds thresholds --node-name-map names
check "and names each port with its far end" holds out '^Ports with errors \(2\)' \
	"$big port 65 <-> \"login\" .* port 1: VL15Dropped 9$" \
	'"Zürich C:\\\\new <b>&amp;" .* port 2 <-> '"$small"' port 2: LinkDownedCounter 255 \(saturated\), PortRcvErrors 3, PortXmitWait 5000$'
echo 'login' >>names
check_fails "a bad line is named" 'names: line 3: ' "${sweep[@]}" --node-name-map names
check "a port that does not exist is status 2" exits 2 out udlink sweep -d vhca9

check "OpenSM ends, so that nothing is mended below" vhca sm-stop
# A cable pulled in mid-sweep costs that sweep three timeouts, which must fit in the wait.
udlink sweep -d vhca0 --timeout 5 --interval 1 >changes &
check "--interval starts with a report" appears '^Ports with errors'
plant big 65 PortCounters.{SymbolErrorCounter=12,VL15Dropped=0}
check "it shows a rate" appears "SymbolErrorCounter \+5 \([0-9.]+/s\): $big port 65"
check "but none for a cleared counter" appears "VL15Dropped was cleared: $big port 65"
vhca-console 'ReLink "big"[72]'
check "it shows a new link" appears "link gained: $big port 72 <-> $small port 5"
vhca-console 'Unlink "host2"'
check "and a lost one" appears "link lost: .* port 1 <-> $big port 80"
kill $!
wait $!
check_equal "a signal ends it with the last sweep's status" 1 $?

vhca silence host3
plant big 65 PortCounters.SymbolErrorCounter=13
broken=(udlink sweep -d vhca0 --timeout 3 --expect saved.json)
check "a silent host does not stop it" exits 1 out "${broken[@]}"
check "every kind of problem is named" holds out '^Swept 5 nodes' \
	"\"MT4123 ConnectX6\" .* is missing from big port 80: the port is polling" \
	"no subnet manager runs; 1 link waits" \
	"$big port 72 <-> $small port 5: 1x EDR, could be 4x HDR" \
	"$big port 65 <-> .*: SymbolErrorCounter 13" \
	"\"MT4123 ConnectX6\" .* <-> $small port 1: no answer to NodeInfo"
vhca unsilence host3

check "it writes metrics to a file" exits 1 out "${sweep[@]}" --format prometheus --output fabric.prom
check "they hold the error" holds fabric.prom '^udlink_fabric_port_symbol_errors_total\{.*"big",port="65"\} 13$'
check "the module's counters are metrics too" exits 0 module.prom udlink stat --format prometheus
check "they count the queries" holds module.prom '^udlink_mad_requests_total\{.*"vhca0".*\} [1-9]'
check "promtool accepts both" promtool check metrics < <(cat fabric.prom module.prom)

check "it writes a picture" exits 1 "$UDLINK_SHARED/sweep.dot" "${sweep[@]}" --format dot --expect saved.json
check "Graphviz draws it" draws "$UDLINK_SHARED/sweep.dot" svg
check "a description stays text" grep -qF '>Zürich C:\new &lt;b&gt;&amp;amp;<' "$UDLINK_SHARED/sweep.svg"

script -qefc "${sweep[*]}" terminal >/dev/null
check "a terminal shows progress" holds terminal 'Sweeping: [0-9]+ nodes'
tap_end
