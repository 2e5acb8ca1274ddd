# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
. "$UDLINK_SRC/selftests/vhca/checks/common.sh"

# counter ADAPTER NAME: one of udlink's.
counter() {
	local port

	for port in /sys/class/udlink/udlink[0-9]*; do
		[[ $(<"$port/ibdev") != "$1" ]] || echo "$(<"$port/counters/$2")"
	done
}

# new_fabric [HOSTS]: a fat tree with no manager yet, or the default fabric.
new_fabric() {
	local topology=()

	if [[ ${1-} ]]; then
		topology=(/tmp/fattree.net)
		vhca-fattree "$1" >/tmp/fattree.net || return
	fi
	"$UDLINK_SRC/selftests/vhca/fabric-down" &&
		"$UDLINK_SRC/selftests/vhca/fabric-up" "${topology[@]}"
}

# use LIBRARY: what OpenSM and "run COMMAND" get, stock or drop-in.
use() {
	library=$1
	export VHCA_SM_WRAPPER=
	[[ $library == stock ]] || VHCA_SM_WRAPPER='udlink run --'
}

run() {
	$VHCA_SM_WRAPPER "$@"
}
