# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# What udlink costs by itself. These are counts and levels, so a few rounds are enough.

thread_idle() {
	echo "$1" >/sys/class/udlink/udlink0/thread_idle_us
}

for service in datagram message; do
	row $service-calls unit=calls target='<=0.1' rounds=3 udlink="bench-steady $service calls" \
		title="System calls per $service, both ends, 64 in flight"

	row $service-thread-calls unit=calls target='<=0' rounds=3 \
		udlink="bench-steady $service calls-with-thread" \
		setup='thread_idle -1' teardown='thread_idle 1000' \
		title="System calls per $service, with a progress thread that never sleeps"

	row $service-allocations unit=allocations target='<=0' rounds=3 \
		udlink="bench-steady $service allocations" \
		title="Allocations by udlink per $service, 64 in flight"
done

for budget in datagram:4 mad:4 message:2; do
	service=${budget%:*}
	row "idle-$service-memory" unit=MiB target="<=${budget#*:}" rounds=3 udlink="bench-idle $service memory" \
		vm=--memory=2048 title="Memory of an idle $service endpoint, the driver's included"
done

row idle-cpu unit=% target='<=1' rounds=3 udlink='bench-idle message cpu' vm=--memory=2048 \
	title='Share of a processor that the whole guest uses with 100 idle message endpoints'
