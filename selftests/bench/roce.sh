# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# For rows on soft-RoCE.

ipv6_gid() {
	basename "$(grep -l ^2001: /sys/class/infiniband/rxe0/ports/1/gids/[0-7])"
}

# perftest PROGRAM OPTION...: runs both ends over IPv6, and prints the client's output.
perftest() {
	local command=("$@" -F -d rxe0 -x "$(ipv6_gid)")

	"${command[@]}" >&2 &
	until grep -qs ":$(printf %04X 18515) 0*:0000 0A" /proc/net/tcp{,6}; do
		kill -0 $! || return
		sleep 0.1
	done
	"${command[@]}" 127.0.0.1 && wait $!
}
