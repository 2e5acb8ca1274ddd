#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# udlink devices and udlink stat, from before the module loads to after its port has gone.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"

for command in devices stat serve 'ping node1'; do
	# shellcheck disable=SC2086
	check_run "$command says that the module is not loaded" 2 "not loaded; load it with 'modprobe udlink'" \
		udlink $command
done
modprobe udlink

check_run "devices lists the port" 0 \
	$'\nrxe0:1 +udlink0 +ethernet +active +4096 +- +send,query,manage +(192.0.2.1|2001:db8::1)$' udlink devices
check_json "devices --json has the same" '.holders == [] and .holders_complete and (.ports[0] |
	.device == "rxe0" and .port == 1 and .mtu == 4096 and .lid == null and .state == "active")' \
	udlink devices --json -d rxe0:1
check_json "a user may only send" '.ports[0].rights == ["send"]' "${nobody[@]}" udlink devices --json
check_run "an unknown device is named" 2 "no port 'mlx5_0'; choose DEVICE\[:PORT\] from rxe0:1" \
	udlink devices -d mlx5_0
check_run "output that cannot be written is an error" 2 'cannot write the output: No space' \
	sh -c 'udlink devices >/dev/full'

udlink ping -q -c 3 "${patient[@]}" 2001:db8::1 >&2
check_run "stat shows counters" 0 $'^rxe0:1 \\(udlink0\\)\n.*\n  mad_requests +3\n' "${nobody[@]}" udlink stat
files=(/sys/class/udlink/udlink0/counters/*)
check_json "stat --json has every file of sysfs" \
	".ports[0].counters | length == ${#files[@]} and .mad_requests == 3" udlink stat --json
hw=/sys/class/infiniband/rxe0/ports/1/hw_counters
check_json "and the adapter's own counters" ".ports[0].adapter_counters |
	.sent_pkts == $(<$hw/sent_pkts) and .sent_pkts > 0 and has(\"out_of_seq_request\") and (has(\"lifespan\") | not)" \
	"${nobody[@]}" udlink stat --json
check_run "which the text has too" 0 $'\nrxe0:1 \\(adapter\\)\n.*\n  retry_exceeded_err +0\n' udlink stat
metrics=$(udlink stat --format prometheus)
check "promtool accepts stat --format prometheus" promtool check metrics <<<"$metrics"
check_equal "which has totals and gauges" 4 "$(grep -cxF -e '# TYPE udlink_endpoints gauge' \
	-e '# TYPE udlink_tx_bytes_total counter' \
	-e 'udlink_adapter_events_total{device="rxe0",port="1",counter="send_err"} 0' \
	-e 'udlink_mad_requests_total{device="rxe0",port="1"} 3' <<<"$metrics")"
check_equal "the gauges are those that the module calls so" \
	"$(sed -n 's/^UDLINK_COUNTER([A-Z_]*, \([a-z_]*\),.*GAUGE.*/\1/p' "$UDLINK_SRC/kernel/base/counter_list.h" | sort)" \
	"$(sed -n 's/^# TYPE udlink_\(.*\) gauge$/\1/p' <<<"$metrics" | sort)"
check_equal "stat --watch --json prints a line for each sample" 3 "$(udlink stat -w -i 0.01 -c 3 --json | wc -l)"

start udlink ping -q -c 0 -i 0.05 2001:db8::1
pinger=$pid
start udlink stat --watch -i 0.2
check "stat --watch shows rates" grep -qE '^  mad_requests +[0-9]+ +[0-9.]+/s$' <(timeout 60 tee <&"$rest")
stop 2>/dev/null
kill $pinger
wait $pinger

start udlink serve
check_run "devices lists who holds the module" 0 \
	"from unloading:.* $pid +0  udlink +datagram on udlink0, mad on udlink0, message on udlink0$" udlink devices
check_run "and tells a user that it cannot see them" 0 'in use. Only root' "${nobody[@]}" udlink devices
check_fails "they do hold it" 'in use' rmmod udlink
stop

start hold_module mapping
by_mapping=$pid
start hold_module thread
by_thread=$pid
start "${nobody[@]}" sh -c 'exec 3<>/dev/infiniband/udlink0; echo; exec sleep 600'
check_json "a mapping, a lone thread and an open node are found" ".holders_complete and
	[.holders[] | .pid, .uid, .holds[]] ==
	[$by_mapping, 0, \"mapping\", $by_thread, 0, \"datagram on udlink0\", $pid, 65534, \"udlink0\"]" \
	udlink devices --json
kill $by_mapping $by_thread
wait $by_mapping $by_thread

rdma link delete rxe0
check_run "with no port left, the holder is still listed" 1 \
	" $pid +65534  sleep +udlink0.udlink: udlink serves no InfiniBand or RoCE port; check" udlink devices
stop
check "without its holders the module unloads" rmmod udlink
tap_end
