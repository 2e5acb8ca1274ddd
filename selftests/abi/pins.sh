# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# A file of pins/ has a line for each thing that is promised.
. "$(dirname "$0")/../runner/tap.sh"

export LC_ALL=C

# check_pins NAME COMMAND...: COMMAND still prints every line of pins/NAME.txt. More may come.
check_pins() {
	local pins=$UDLINK_SRC/selftests/abi/pins/$1.txt now lost

	now=$(set -eo pipefail && "${@:2}" | sort -u)
	# shellcheck disable=SC2181 # In a condition, "set -e" would do nothing.
	if (($?)); then
		tap_result 1 "$1 can be listed"
		return
	fi
	comm -13 "$pins" - <<<"$now" | sed "s/^/# not yet pinned in $1.txt: /"
	lost=$(comm -23 "$pins" - <<<"$now" 2>&1) && [[ ! $lost ]]
	tap_result $? "all $(wc -l <"$pins") pins of $1 hold" "gone or changed:"$'\n'"$lost"
}
