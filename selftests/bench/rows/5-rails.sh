# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# Large messages by RDMA READ, and over two rails.

# shellcheck source=selftests/bench/roce.sh
. "$(dirname "${BASH_SOURCE[0]}")/../roce.sh"

# Its "MB/sec" are mebibytes. It neither checks nor even touches the data.
read_bw() {
	perftest ib_read_bw -s 1048576 -n 200 -t 4 |
		awk '$1 == 1048576 && NF == 5 { print "result value=" $4 * 1.048576 }'
}

stream_over_rc() {
	UDLINK_GID_INDEX=$(ipv6_gid) bench-stream 200 rxe0 rxe0
}

row rc-bandwidth unit=MB/s target='>=0.85' \
	title='Stream of 1 MiB messages over an RC channel, unregistered, 4 in flight' \
	udlink=stream_over_rc peer:ib_read_bw=read_bw

# on_rails MEGABYTES-A-SECOND...: rates so low that the processor is not the limit.
on_rails() {
	local near=vhca0 far=vhca1

	vhca set vhca0 rate $(($1 * 1000000))
	if (($# > 1)); then
		vhca set vhca2 rate $(($2 * 1000000))
		near+=,vhca2 far+=,vhca3
	fi
	bench-stream $((3 * ($1 + ${2:-0}))) $near $far
}

rails_row() {
	row "$@" unit=MB/s bed=ib rounds=3 setup='vhca configure' \
		teardown='vhca set vhca0 rate 0 && vhca set vhca2 rate 0'
}

rails_row rails-equal target='>=1.8' title='Stream of 1 MiB messages, two rails of 4 MB/s' \
	udlink='on_rails 4 4' 'peer:one rail=on_rails 4'

rails_row rails-unequal target='>=0.85' title='Stream of 1 MiB messages, rails of 2 and 6 MB/s' \
	udlink='on_rails 2 6' 'peer:one rail of 8 MB/s=on_rails 8'
