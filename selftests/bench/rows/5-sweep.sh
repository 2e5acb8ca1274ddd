# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# udlink sweep on two fat trees of 64-port switches, in one simulator: vhca0 is on one of 202
# nodes, and vhca1 on one of 2,144. Every query is delayed by 1 ms. OpenSM runs on
# both, so the sweep reads the routes and asks it for the path to each node.

small_hosts=192 small_nodes=202
large_hosts=2048 large_nodes=2144
silent_hosts=$((large_hosts / 50))
# Rows on the host run in a folder of their own.
scratch=${BENCH_SCRATCH:-/tmp}
report=$scratch/report generated=$scratch/generated.json

# Names and LIDs are the simulator's, so the small tree gets its own.
small_tree() {
	vhca-fattree --radix 64 $small_hosts | awk -v lid=4096 '
		{ gsub(/"[a-z]+[0-9]+/, "&s") }
		/^Switch/ { $0 = $0 " # \"\" base port 0 lid " lid++ " lmc 0" }
		/lid 0 lmc/ { sub(/lid 0/, "lid " lid++) }
		{ print }'
}

# The rows share them, so the simulator must outlive a row's control group.
two_trees() (
	[[ ! -e /run/two-trees.net ]] || exit 0
	echo 0 >/sys/fs/cgroup/cgroup.procs
	{
		small_tree | sed '/^$/q'
		vhca-fattree --radix 64 $large_hosts
		small_tree | sed '1,/^$/d'
	} >/run/two-trees.net
	"$UDLINK_SRC/selftests/vhca/fabric-down" &&
		"$UDLINK_SRC/selftests/vhca/fabric-up" /run/two-trees.net &&
		vhca sm-start vhca0 --sweep 0 && vhca sm-start vhca1 --sweep 0 &&
		vhca set vhca0 delay_us 1000 && vhca set vhca1 delay_us 1000
)

# some_hosts silence|unsilence
some_hosts() {
	# shellcheck disable=SC2046 # A list of names.
	vhca "$1" $(seq -f host%g 49 50 $large_hosts)
}

# timed PATTERN COMMAND...: sets $seconds and $kib, if the output shows that it saw the fabric.
timed() {
	/usr/bin/time -qo "$scratch/cost" -f '%e %M' "${@:2}" >"$report" 2>&1
	read -r seconds kib <"$scratch/cost"
	grep -qE "$1" "$report" || { tail "$report" && false; }
}

# by_sweep ADAPTER NODES [VALUE]: VALUE is awk, of seconds, kib and ports.
by_sweep() {
	timed "^Swept $2 nodes" udlink sweep -d "$1" --timeout 1 --tries 3 &&
		awk -v seconds="$seconds" -v kib="$kib" \
			'/^Read the counters/ { ports = $5; print "result value=" '"${3:-seconds}"' }' "$report"
}

# by_ibqueryerrors ADAPTER NODES: with no paths, which only makes it quicker.
by_ibqueryerrors() {
	timed " $2 nodes checked" ibqueryerrors -C "$1" -t 1000 --skip-sl && echo "result value=$seconds"
}

on_trees=(bed=ib vm=--memory=2048 timeout=900 rounds=3 setup=two_trees)

row sweep-healthy "${on_trees[@]}" unit=s target='>=4' \
	title='Sweep of 2,144 nodes with their routes, 1 ms a query' \
	udlink="by_sweep vhca1 $large_nodes" peer:ibqueryerrors="by_ibqueryerrors vhca1 $large_nodes"

row sweep-silent "${on_trees[@]}" unit=s target='>=10' rounds=1 \
	setup='two_trees && some_hosts silence' teardown='some_hosts unsilence' \
	title='Sweep of 2,144 nodes, 1 ms a query, 2% of the hosts silent' \
	udlink="by_sweep vhca1 $((large_nodes - silent_hosts))" \
	peer:ibqueryerrors="by_ibqueryerrors vhca1 $((large_nodes - silent_hosts))"

row sweep-time-growth "${on_trees[@]}" unit=us target='<=1.3' \
	title='Sweep time per port at 2,144 nodes' \
	udlink="by_sweep vhca1 $large_nodes 'seconds * 1e6 / ports'" \
	"peer:udlink at 202=by_sweep vhca0 $small_nodes 'seconds * 1e6 / ports'"

# by_judging VALUE: the sweep must find the generated fabric's one black hole, and nothing else.
by_judging() {
	timed '^1 problem found' udlink sweep --from "$generated" &&
		grep -q '^Swept 20032 nodes' "$report" && grep -q '"leaf300".* lacks LID' "$report" &&
		awk -v seconds="$seconds" -v kib="$kib" "BEGIN { print \"result value=\" $1 }"
}

# shellcheck disable=SC2016 # For the row's own shell.
on_a_saved_sweep=(bed=host timeout=900 rounds=3 better=lower build=sweep-generate
	setup='sweep-generate >"$generated"' teardown='rm "$generated"')

row sweep-judge-time "${on_a_saved_sweep[@]}" unit=s target='<=10' \
	title='Judging a saved sweep of 20,032 nodes, on the host' udlink='by_judging seconds'

row sweep-judge-memory "${on_a_saved_sweep[@]}" unit=MB target='<=500' \
	title='Peak memory to judge a saved sweep of 20,032 nodes, on the host' \
	udlink="by_judging 'kib * 1024 / 1e6'"

row sweep-memory-growth "${on_trees[@]}" unit=B target='<=1.3' rounds=1 \
	title='Peak memory of a sweep per port at 2,144 nodes' \
	udlink="by_sweep vhca1 $large_nodes 'kib * 1024 / ports'" \
	"peer:udlink at 202=by_sweep vhca0 $small_nodes 'kib * 1024 / ports'"
