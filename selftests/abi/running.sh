#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The names that scripts and dashboards rely on: sysfs, JSON and metrics.
. "$(dirname "$0")/pins.sh"

sysfs() {
	find /sys/class/udlink/udlink0/ /sys/class/udlink_mad/udlink_mad0/ /sys/module/udlink/parameters \
		/dev/infiniband/udlink{,_mad}0 -name power -prune -o -name uevent -o \
		\( -type f -o -type c \) -printf '%p %m\n'
}

# fields COMMAND: the path and type of each value in the JSON on the input.
fields() {
	jq -r --arg command "$1" 'paths(scalars != null) as $path |
		"\($command) \($path | map(if type == "number" then "[]" else ".\(.)" end) | add) \(getpath($path) | type)"'
}

json() {
	local server report

	exec {server}< <(exec udlink serve -d vhca1 --json)
	read -r report <&"$server"
	fields serve <<<"$report"
	udlink devices --json | fields devices
	udlink bench --json -t 0.001 --max-size 64 -W 60 "lid:$(vhca lid vhca1)" | fields bench
	kill $!
	udlink stat --json -d vhca0 | fields stat
	{
		udlink ping --json -c 1 -W 60 "lid:$(vhca lid vhca1)"
		udlink ping --json -c 1 -W 0.1 lid:999 2>/dev/null || (($? == 1))
	} | fields ping
	sweep --json -c 2 -i 0.01 | fields sweep
}

# It finds the problem that was planted.
sweep() {
	udlink sweep -W 60 "$@" || (($? == 1))
}

metrics() {
	{
		udlink stat --format prometheus && sweep --format prometheus &&
			udlink ping --format prometheus -c 1 -W 60 "lid:$(vhca lid vhca1)"
	} | sed -n 's/^# TYPE //p'
}

vhca configure >&2
vhca-console 'PerformanceSet "host5"[1] PortCounters.SymbolErrorCounter=999' >&2
for name in sysfs json metrics; do
	check_pins $name $name
done
tap_end
