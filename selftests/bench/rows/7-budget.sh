# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The instruction budget: "make budget" fails if one of these targets is missed.
# "Own" instructions are those of the module and of user space.

# shellcheck source=selftests/bench/tagged/peers.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tagged/peers.sh"

# counted own|total COMMAND...: that figure of the command's result is the value.
counted() {
	with_peer_settings "${@:2}" | sed -E "s/^result .* $1=([0-9.]+).*/result value=\1/"
}

rearms() {
	local counter=/sys/class/udlink/udlink0/counters/cq_rearms before

	before=$(<$counter)
	counted total bench-path message && echo "result value=$(($(<$counter) - before))"
}

# cost NAME TITLE COMMAND SETTING...
cost() {
	row "cost-$1" icount=only unit=instructions timeout=90 title="$2" udlink="$3" "${@:4}"
}

cost message 'A 64-byte message through libudlink, own' 'counted own bench-path message' target='<=2500'
cost message-total 'The same, in total' 'counted total bench-path message' target='<=17268'
cost provider 'A 64-byte message through the provider, masked and any-source, own' \
	'counted own bench-path provider'
cost provider-total 'The same, in total' 'counted total bench-path provider' target='<=17000'
cost ucx "A 64-byte message through UCX's ud_verbs, own" 'counted own bench-path ucx'
cost ucx-total 'The same, in total' 'counted total bench-path ucx'
cost datagram 'A 64-byte datagram, own' 'counted own bench-path datagram' target='<=1500'
cost mad 'A MAD and its reply between two alternate QPs, own' 'counted own bench-path mad' target='<=4500'
cost empty-poll 'An empty poll, in total' 'counted total bench-path empty' target='<=1000'
cost rearms 'Times that a CQ is armed in 2,600 polled messages' rearms unit=times target='<=130'

cost posted 'A masked match behind 100,000 posted receives, in total' \
	'counted total bench-path posted 100000' target='<=1.2' \
	'peer:behind 100=counted total bench-path posted 100'
cost unexpected 'A masked match behind 100,000 unexpected messages, in total' \
	'counted total bench-path unexpected 100000' target='<=1.2' \
	'peer:behind 100=counted total bench-path unexpected 100'

# beside_shm NAME TITLE UDLINK SHM MOST: the two are arguments of bench-path.
beside_shm() {
	cost "$1" "$2" "UDLINK_LOCAL=1 counted total bench-path $3" target="<=$5" \
		"peer:through shm=counted total bench-path $4"
}

beside_shm local 'A 64-byte message within a node, through the provider, in total' provider shm 2
beside_shm local-apart 'The same to another process, 100 at a time' 'apart udlink' 'apart shm' 2

among_peers() {
	local turn="UDLINK_LOCAL=1 counted total bench-path $1"

	cost "local-$1" "$2 with 128 local peers, in total" "$turn 128" "peer:with one=$turn 1" \
		target='<=1.2' vm=--memory=2048
}

among_peers peers 'A message'
among_peers peers-empty 'An empty poll'

# For the page's last column. With one processor both ends have to sleep.
own() {
	row "own-$1" icount=only unit=instructions title="Own instructions in $1, both ends sleeping" \
		udlink="UDLINK_POLL=0 counted own $2"
}

own mad-round-trip 'bench-echo mad mad'
own mad-rate 'bench-echo -n 64 mad mad'
own mad-drop-in 'udlink run -- bench-echo umad umad'
own tagged-sleeping 'bench-tagged -s udlink latency 64'
own tagged-rate 'bench-tagged -s udlink rate 8'
own tagged-rate-batched 'bench-tagged -s batched rate 8'
own tagged-bandwidth 'bench-tagged -s udlink bandwidth 1048576'
