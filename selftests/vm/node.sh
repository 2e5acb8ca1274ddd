# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=dash disable=SC2154
#
# A guest's life: set up, run the command, check what it left, and power off.
# Busybox runs this and prefers its own commands, which start much sooner than
# the host's. The verdict goes to /run/control.

# shellcheck source=/dev/null
. /run/control/settings
# shellcheck source=setup.sh
. "$UDLINK_SRC/selftests/vm/setup.sh"

# finish STATUS [REASON]
finish() {
	dmesg >"/run/control/node$UDLINK_NODE.dmesg"
	echo "$*" >"/run/control/node$UDLINK_NODE.verdict"
	poweroff -f
}

must() {
	"$@" || finish 1 "failed: $*"
}

# port NAME: the device of a virtio serial port.
port() {
	local path name

	for path in /sys/class/virtio-ports/*; do
		read -r name <"$path/name" && [ "$name" = "$1" ] && echo "/dev/${path##*/}" && return
	done 2>/dev/null
}

# Other users must reach the checkout, even below a private folder.
open_path() {
	local path="$1"

	while [ -n "$path" ]; do
		set -- "$@" "$path"
		path=${path%/*}
	done
	chmod o+rx "$@"
}

set_up_files() {
	mkdir -p /dev/pts /dev/shm "/lib/modules/$release" /var/log /run/lock
	mount -t sysfs sys /sys
	mount -t debugfs debug /sys/kernel/debug
	mount -t tracefs trace /sys/kernel/tracing
	mount -t cgroup2 cgroup /sys/fs/cgroup
	mount -t devpts -o ptmxmode=666 pts /dev/pts
	mount -t tmpfs shm /dev/shm
	mount --bind "$modules" "/lib/modules/$release"
	ln -s /proc/self/fd /dev/fd
	ln -s fd/0 /dev/stdin
	ln -s fd/1 /dev/stdout
	ln -s fd/2 /dev/stderr
	echo +memory +rdma >/sys/fs/cgroup/cgroup.subtree_control
	# The first has Linux patch its allocator, which is safest early: see crashed_in_boot in run.
	mkdir /sys/fs/cgroup/command
	open_path "$UDLINK_SRC"
	open_path "$UDLINK_BUILD"
	mount --bind "$UDLINK_SRC" "$UDLINK_SRC"
	mount -o remount,bind,ro "$UDLINK_SRC"
}

# A port can be opened only once, so programs get pipes, and /dev/stdout works.
set_up_output() {
	local out err

	out=$(within 20 port out) && err=$(within 20 port err) || return
	mkfifo -m 666 /run/out /run/err
	cat /run/out >"$out" &
	relays=$!
	cat /run/err >"$err" &
	relays="$relays $!"
	exec </dev/null >/run/out 2>/run/err
}

# The host writes to this port when time runs out.
explain_timeout() {
	read -r _ <"$(within 20 port alarm)" || return
	# shellcheck disable=SC2009
	ps -o pid,stat,args | grep -v ' \[.*]$' >/dev/console
	dmesg -n 7
	echo w >/proc/sysrq-trigger
	echo l >/proc/sysrq-trigger
	finish 124 "time ran out"
}

set_up_names() {
	hostname "node$UDLINK_NODE"
	rm -f /etc/hosts /etc/resolv.conf
	cp /run/control/hosts /etc/hosts
}

# all_reached STAGE
all_reached() {
	set -- /run/control/*."$1"
	[ $# = "$UDLINK_NODES" ]
}

# meet STAGE SECONDS
meet() {
	: >"/run/control/node$UDLINK_NODE.$1"
	within "$2" all_reached "$1"
}

# The command has a cgroup, so that whatever it leaves running can be ended.
run_command() {
	local group=/sys/fs/cgroup/command

	(
		echo 0 >$group/cgroup.procs
		cd "$directory" && exec /usr/bin/env -- "$@"
	)
	status=$?
	: >"$UDLINK_MEET/left.$UDLINK_NODE"
	# Peers may still need this node, but after a failure they may never end.
	meet ended $((status ? 20 : 1000000)) && : >"/run/control/node$UDLINK_NODE.met"
	empty_cgroup $group
}

# An object is reported once it is five seconds old and two scans found it lost. Linux itself
# loses a new cache's name if an injected fault strikes while it adds the cache to sysfs.
is_leak_free() {
	local file=/sys/kernel/debug/kmemleak

	sleep 5 &
	echo scan >$file || return
	wait $!
	echo scan >$file
	! sed 's/^unreferenced/\n&/' $file | awk -v RS= '!/sysfs_slab_add/' | head -n 100 | grep . >&2
}

flush_output() {
	exec >/dev/console 2>&1
	within 2 eval "! kill -0 ${relays% *} 2>/dev/null && ! kill -0 ${relays#* } 2>/dev/null"
}

release=$(uname -r)
set_up_files
: >"/run/control/node$UDLINK_NODE.booted"
explain_timeout &
must set_up_output
set_up_names
must fabric_up
[ ! -e /sys/kernel/debug/kmemleak ] || echo scan=off >/sys/kernel/debug/kmemleak
[ -z "$load" ] || must /sbin/modprobe udlink
meet ready 1000000

run_command "$@"
reason=
[ "$status" = 0 ] || reason="the command failed with status $status"
unload || reason="${reason:+$reason; }udlink did not unload"
[ "$UDLINK_FABRIC" != ib ] || ib_down || reason="${reason:+$reason; }fabric-down failed"
[ -z "$leak_check" ] || is_leak_free || reason="${reason:+$reason; }kmemleak found a leak"
[ -z "$reason" ] || [ "$status" != 0 ] || status=1
flush_output
finish "$status" "$reason"
