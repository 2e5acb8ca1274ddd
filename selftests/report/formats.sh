#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The formats for the site's other tools: Slurm, a spreadsheet, Graphviz and Prometheus.
# shellcheck disable=SC2016
. "$(dirname "$0")/common.sh"
isolate

PATH+=:/usr/sbin
export SLURM_CONF=$work/slurm.conf

# What Slurm makes of a sweep of these hosts: "LEVEL HOSTS" for each switch.
slurm_reads() {
	local pid

	sweep "$1" --format slurm >topology.conf
	# Nodes in the cloud need no address.
	cat >slurm.conf <<-END
		ClusterName=test
		SlurmctldHost=$(hostname -s)(127.0.0.1)
		SlurmUser=$(id -un)
		AuthType=auth/none
		CredType=cred/none
		MpiDefault=none
		ProctrackType=proctrack/pgid
		MailProg=/bin/true
		StateSaveLocation=$work/state
		SlurmctldPidFile=$work/pid
		TopologyPlugin=topology/tree
		NodeName=$2 State=CLOUD
		PartitionName=all Nodes=ALL
		PrivateData=cloud
	END
	slurmctld -D -c >log 2>&1 &
	pid=$!
	wait_for 30 grep -q 'Running as primary\|fatal' log
	timeout 30 scontrol show topology | sed 's/.*Level=\([0-9]*\).* Nodes=\([^ ]*\).*/\1 \2/' | LC_ALL=C sort
	grep -i 'fatal\|topology.*\(error\|warning\)\|\(error\|warning\).*switch' log
	kill $pid
	wait $pid
}

fabric tree.json
check_equal "Slurm reads a tree, with its spines as one" $'0 cn[01-04]\n0 cn[05-08]\n0 cn[09-12]\n1 cn[01-12]' \
	"$(slurm_reads tree.json 'cn[01-12]')"
fabric awkward.json 's/leaf1/MF0;top.lab:switch\/U1/; s/leaf2/switch #=\\ Nodes=x/; s/cn04 mlx5_0/cn04.lab HCA-1/
	s/cn12 mlx5_0/MT4123 ConnectX6/; $a cn13,1,spine1,9\ncn01 mlx5_1,1,leaf3,9\nMellanox Technologies Aggregation Node,1,spine2,37'
check_equal "and a host on a spine, a second rail and awkward names" \
	$'0 cn13\n0 cn[01,09-11]\n0 cn[02-04]\n0 cn[05-08]\n1 cn[01-11,13]\n1 cn[01-11]\n2 cn[01-11,13]' \
	"$(slurm_reads awkward.json 'cn[01-11,13]')"
check "the adapter with no name is counted" grep -q '^# Left out: 1 adapter with' topology.conf
fabric ring.json '/spine/d; $a leaf1,11,leaf2,12\nleaf2,11,leaf3,12\nleaf3,11,leaf1,12'
check_equal "a ring gets a switch above it" '1 cn[01-12]' "$(slurm_reads ring.json 'cn[01-12]' | tail -n 1)"

fabric names.json 's/cn01 mlx5_0/=cmd|x!A1/; s/cn02 mlx5_0/a;@SUM(1)/'
count names.json leaf1 3 SymbolErrorCounter 7
sweep names.json --format csv >cables.csv
check_equal "CSV has a row for each cable" 19 "$(wc -l <cables.csv)"
check "with its problem" grep -qE '^cn03 mlx5_0,1,leaf1,3,4x HDR,active,0x.*,0,7,test0:1,errors,.*SymbolErrorCounter 7' cables.csv
check_equal "and no formula" $'"a;\'@SUM(1)"\n\'=cmd|x!A1' "$(grep -E 'cmd|SUM' cables.csv | cut -d, -f1 | LC_ALL=C sort)"

{
	vhca-fattree --radix 12 72
	for spine in 0 1 2 3 4 5; do
		printf 'Ca 1 "H-000000000000a00%d" # "Mellanox Technologies Aggregation Node"\n[1] "spine%d"[65]\n' $spine $spine
	done
} >sharp.net
sweep-of sharp.net >sharp.json
check_equal "in a picture, aggregation nodes are no hosts" '12 switches\nleaf0 ... leaf11\n72 host links 6 switches\nspine0 ... spine5' \
	"$(sweep sharp.json --format dot | dot -Tjson | jq -r '[.objects[].label] | sort | join(" ")')"
check_equal "nor do they get boxes of their own" 0 "$(sweep sharp.json --format dot --no-fold | grep -c Aggregation)"

# exported OPTION...: the counters that have samples.
exported() {
	sweep tree.json --format prometheus "$@" | sed -n 's/^# TYPE udlink_fabric_port_\(.*\)_total .*/\1/p' | xargs
}
check_equal "all counters are exported by default" 22 "$(exported | wc -w)"
check_equal "or a group" 'qp1_dropped transmit_wait_ticks' "$(exported --counters congestion)"
check_equal "or some by either name" 'link_downed symbol_errors transmit_bytes' \
	"$(exported --counters symbolerrorcounter,link_downed --counters PortXmitData)"
check_equal "or none" '' "$(exported --counters none)"
check_run "the others are still judged" 1 'udlink_fabric_problems\{[^}]*kind="errors"\} 1' \
	sweep names.json --format prometheus --counters none
check_run "an unknown one is refused" 2 "'wait' is no counter; give" sweep tree.json --format prometheus --counters wait
check "promtool accepts the result" promtool check metrics < <(sweep awkward.json --format prometheus --counters errors)
tap_end
