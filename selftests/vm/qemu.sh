# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash disable=SC2154
#
# The virtual machine of selftests/vm/run, whose variables this file reads.

# Some hosts let /dev/kvm be opened and then cannot run a stock kernel on it,
# so only a boot tells. The answer is kept for this host and its kernel.
choose_accelerator() {
	local memo

	if [[ $icount || ! -w /dev/kvm ]]; then
		echo tcg
	elif [[ ${UDLINK_VM_ACCEL-} ]]; then
		echo "$UDLINK_VM_ACCEL"
	else
		memo=$cache/accelerator-$HOSTNAME-$(</proc/sys/kernel/osrelease)
		if [[ ! -s $memo ]]; then
			if UDLINK_VM_ACCEL=kvm "$0" --kernel "$kernel" --no-build --no-load \
				--no-leak-check --timeout 10 -- true &>/dev/null; then
				echo kvm
			else
				say "KVM does not work here; guests will be emulated"
				echo tcg
			fi >"$memo.$$"
			mv "$memo.$$" "$memo"
		fi
		cat "$memo"
	fi
}

# Newer processors make Linux and libc copy in ways that QEMU emulates slowly.
add_processors() {
	local model=Nehalem,+smep,+smap

	if [[ $icount ]]; then
		qemu+=(-accel tcg -cpu "$model" -smp 1 -icount "shift=0,sleep=off")
	elif [[ $accel == kvm ]]; then
		qemu+=(-accel kvm -cpu host -smp "$cpus${numa:+,sockets=2}")
	else
		# With rdrand, Linux patches its random number generator before the second processor
		# starts. Later, QEMU may leave that one running the breakpoint of the patch.
		qemu+=(-accel "tcg,thread=multi" -cpu "$model,+rdrand" -smp "$cpus${numa:+,sockets=2}")
	fi
}

add_memory_nodes() {
	local node

	for node in 0 1; do
		qemu+=(-object "memory-backend-ram,id=ram$node,size=$((memory / 2))M"
			-numa "node,cpus=$node,memdev=ram$node")
	done
}

# The timer options keep a busy host from looking like a fault in the guest.
# With norandmaps, QEMU translates libc once and not for every process.
add_kernel() {
	local options=(console=ttyS0 loglevel=5 printk.devkmsg=on panic=-1 oops=panic
		no_timer_check tsc=reliable watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120
		noreplace-smp norandmaps init_on_alloc=0 mitigations=off cryptomgr.notests kasan_multi_shot
		dummy.numdummies=0 ifb.numifbs=0 UDLINK_NODE="$1" ${bounce:+swiotlb=force})

	# An emulated TSC is the host's, whose rate in MHz is half its BogoMIPS. Linux's own
	# measurement, if the host interrupts it, can leave the guest's clock many times too fast.
	[[ $accel == kvm || $icount ]] ||
		options+=("$(awk '/^bogomips/ { printf "tsc_early_khz=%d", $3 * 500; exit }' /proc/cpuinfo)")
	qemu+=(-kernel "$images/kernel/vmlinux" -initrd "$images/initramfs.cpio" -append "${options[*]}")
}

# add_folder TAG PATH [OPTIONS]
add_folder() {
	qemu+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}")
}

add_ports() {
	local port

	qemu+=(-serial "file:$run/console$1" -device "virtio-serial-pci,max_ports=4"
		-chardev "file,id=out,path=$run/out$1" -chardev "file,id=err,path=$run/err$1"
		-chardev "pipe,id=alarm,path=$run/alarm$1")
	for port in out err alarm; do
		qemu+=(-device "virtserialport,chardev=$port,name=$port")
	done
}

# add_cable ID FROM TO
add_cable() {
	local ends=local.type=unix,local.path=$run/cable$2$3,remote.type=unix,remote.path=$run/cable$3$2

	qemu+=(-netdev "dgram,id=$1,$ends")
}

# Every cable leads to node 1, which has a hub if there are more than two nodes.
# The cable of a lone node leads nowhere.
add_network() {
	local peer

	if (($1 > 1)); then
		add_cable net "$1" 1
	elif ((nodes <= 2)); then
		add_cable net 1 2
	else
		qemu+=(-netdev "hubport,id=net,hubid=0")
		for ((peer = 2; peer <= nodes; peer++)); do
			add_cable cable$peer 1 $peer
			qemu+=(-netdev "hubport,id=port$peer,hubid=0,netdev=cable$peer")
		done
	fi
	qemu+=(-device "virtio-net-pci,netdev=net,mac=52:54:00:00:00:0$1,romfile=,rx_queue_size=1024")
}

# start_qemu NODE: becomes the guest, which ends even if this script is killed.
start_qemu() {
	local qemu=(qemu-system-x86_64 -machine "q35,sata=off,smbus=off,smm=off,usb=off"
		-m "$memory" -nodefaults -no-user-config -display none -no-reboot)

	add_processors
	[[ ! $numa ]] || add_memory_nodes
	[[ ! $plugin ]] || qemu+=(-plugin "${plugin//,/,,},shared=${shared//,/,,}")
	add_kernel "$1"
	add_folder root / readonly=on
	add_folder control "$run/control"
	add_folder shared "$shared"
	add_ports "$1"
	add_network "$1"
	exec setpriv --pdeathsig KILL "${qemu[@]}" </dev/null 2> >(grep -v 'terminating on signal' >&2)
}
