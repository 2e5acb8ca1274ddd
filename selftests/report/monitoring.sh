#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The alert rules under promtool, and the dashboard's queries against Prometheus.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"
isolate

shipped=$UDLINK_SRC/tools/monitoring
server=127.0.0.1:9090

check "the alert rules pass their tests" promtool test rules "$UDLINK_SRC/selftests/report/alerts_test.yml"
check_equal "and each has one" "$(grep -o 'Udlink[A-Za-z]*' "$shipped/alerts.yml" | sort -u)" \
	"$(grep -o 'Udlink[A-Za-z]*' "$UDLINK_SRC/selftests/report/alerts_test.yml" | sort -u)"
# The test of the pins sees these come from a real port, but for one.
check_equal "both files name only metrics that the tool exports" udlink_ping_path_mtu_bytes \
	"$(grep -oh 'udlink_[a-z_]*' "$shipped"/{alerts.yml,dashboard.json} | sort -u |
		grep -vxFf <(cut -d' ' -f1 "$UDLINK_SRC/selftests/abi/pins/metrics"*))"

# Three sweeps a minute apart, with counters that rise. Ping and stat need a port, so their
# samples are written here.
now=$EPOCHSECONDS
fabric saved.json
for minute in 1 2 3; do
	for counter in SymbolErrorCounter PortRcvErrors PortXmitDiscards LinkDownedCounter PortXmitData PortXmitWait; do
		count saved.json leaf1 11 $counter $minute
	done
	{
		sweep saved.json --format prometheus
		echo 'udlink_ping_success{target="cn01"} 0'
		echo 'udlink_ping_round_trip_median_seconds{target="cn02"} 0.00001'
		echo "udlink_adapter_events_total{counter=\"np_cnp_sent\"} $minute"
	} | sed "/^#/d; s/\$/ $((now - 180 + 60 * minute))/"
done >samples
echo '# EOF' >>samples
check "Prometheus stores the samples" promtool tsdb create-blocks-from openmetrics samples data

prometheus --config.file /dev/null --storage.tsdb.path data --web.listen-address $server 2>log &
pid=$!
check "and starts" wait_for 60 curl -fs --noproxy '*' $server/-/ready
while IFS=$'\t' read -r title query; do
	query=${query//\$subnet/test0:1}
	check_json "it answers \"$title\"" '.data.result | length > 0' curl -sS --noproxy '*' $server/api/v1/query \
		--data-urlencode "query=${query//\$__rate_interval/5m}" -d time="$now"
done < <(jq -r '.panels[] | .title as $title | .targets[] | "\($title) \(.refId)\t\(.expr)"' "$shipped/dashboard.json")
check_json "and the choice of subnets" '.data == ["test0:1"]' curl -sS --noproxy '*' -G \
	$server/api/v1/label/subnet/values -d 'match[]=udlink_fabric_nodes'
stop
tap_end
