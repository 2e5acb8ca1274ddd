#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Every service between adapters that behave as real drivers do, with DMA that bounces.
. "$(dirname "$0")/../tool/common.sh"

passed='all(.checks[]; .result == "ok") and any(.checks[]; .name == "rc") and any(.checks[]; .name == "recovery")'
failed_nothing='all(.checks[]; .result != "failed")'

result() {
	echo "(.checks[] | select(.name == \"$1\") | .result)"
}

# between PROFILE PROFILE CONDITION: vhca1 checks itself against a server on vhca2.
between() {
	vhca profile vhca1 "$1" && vhca profile vhca2 "$2"
	start udlink serve -d vhca2
	check_json "$1 to $2" "$3" udlink check --json -W 60 -d vhca1 "$line"
}

# The counter of an adapter's port.
counted() {
	udlink stat --json -d "$1" | jq ".ports[0].counters.$2"
}

# Only here can a worker always pay for an RC channel.
echo 0 >/sys/fs/cgroup/cgroup.procs
vhca sm-start >&2

between mlx5 mlx5 "$passed"
check_json "a port checks itself" "$passed" udlink check --json -W 60 -d vhca1
stop

virtual="$failed_nothing and $(result rc) == \"ok\""
between mlx5-vf mlx5-vf "$virtual"
check_json "a virtual function asks the manager for a path" '.received == 1' \
	udlink ping --json -d vhca1 -c 1 "${patient[@]}" "$(vhca gid vhca2)"
check_run "it is told that a LID is not enough" 2 'virtual function.*give a GID' \
	udlink ping -d vhca1 "lid:$(vhca lid vhca2)"
stop
between mlx5 mlx5-vf "$passed"
stop

if [[ $UDLINK_KERNEL != 6.1 ]]; then
	between mlx5-planes mlx5-planes "$virtual"
	stop
	check_json "a plane's device offers SMPs alone" '.ports[0].services == ["smp"]' \
		udlink devices --json -d smi1
	check_run "and can be swept" 0 'Swept 14 nodes' udlink sweep -W 30 -d smi1
	vhca profile vhca1 plain && vhca profile vhca2 plain
fi
vhca sm-stop >&2

no_reset="$(result recovery) == \"note\" and ([.checks[] | select(.result != \"ok\")] | length) == 1"
for profile in bnxt_re irdma stubborn; do
	between $profile $profile "$no_reset"
	qpn=${line#*qpn=}
	vhca set vhca2 break_qp "${qpn%%,*}"
	wait "$pid"
	check_equal "$profile: a QP that cannot be reset ends its endpoint" '2 1' "$? $(counted vhca2 qp_losses)"
	[[ $profile != stubborn ]] || break

	vhca set vhca2 mtu 1024
	start udlink serve -d vhca2
	vhca set vhca2 mtu 4096
	udlink ping -d vhca1 -m dgram -s 2000 -c 1 -W 2 "$line" >&2
	check_json "a new one sends no more than its first MTU, and lives" '.received == 1' \
		udlink ping --json -d vhca1 -m dgram -c 1 "${patient[@]}" "$line"
	check_equal "so no other is lost" 1 "$(counted vhca2 qp_losses)"
	stop
done

between hns hns "$failed_nothing and $(result 'huge message') == \"ok\""
check_json "an adapter that cannot invalidate is left to UD" '.ports[0].limits[0] | test("in packets")' \
	udlink devices --json -d vhca1
stop

vhca profile vhca1 qedr
check_json "with no UD QP, MADs are offered" '.ports[0].services == ["mad"]' udlink devices --json -d vhca1
check_json "and they work" '.received == 1' udlink ping --json -d vhca1 -c 1 "${patient[@]}" 2001:db8:7::11
check_run "datagrams are refused" 2 'no UD QPs' udlink serve -d vhca1
tap_end
