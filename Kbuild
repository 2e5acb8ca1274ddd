# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

obj-m += udlink.o
ifdef UDLINK_KUNIT
obj-m += selftests/kunit/
endif

subdir-ccflags-y += -I$(src)/kernel -I$(src)/uapi -I$(obj)/kernel

udlink-y := kernel/main.o kernel/trace.o
udlink-y += $(addprefix kernel/base/, account.o counters.o pool.o table.o work.o)
udlink-y += $(addprefix kernel/port/, addr.o ah.o cq.o debugfs.o dest.o events.o \
	gid.o neighbour.o port.o rail.o route.o thread.o tunables.o)
udlink-y += $(addprefix kernel/ud/, qp.o recv.o send.o)
udlink-y += $(addprefix kernel/endpoint/, kick.o lifetime.o linger.o op.o \
	progress.o submit.o thread_client.o wait.o)
udlink-y += $(addprefix kernel/node/, file.o node.o rings.o setup.o sysfs.o)
udlink-y += kernel/datagram/datagram.o
udlink-y += $(addprefix kernel/mad/, agent.o long.o own_qp.o query.o request.o \
	service.o shared_qp.o submit.o)
udlink-y += $(addprefix kernel/message/, buffer.o ioctl.o link.o operation.o \
	pager.o region.o service.o)
udlink-y += $(addprefix kernel/message/protocol/, ack.o credit.o delivery.o \
	expose.o fetch.o incoming.o lane.o match.o outgoing.o pacing.o path.o \
	peer.o protocol.o receive.o session.o stock.o table.o timer.o \
	transmit.o wire.o)
udlink-y += $(addprefix kernel/message/rc/, charge.o conn.o hub.o window.o)

udlink-version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"$$/\1/p' $(src)/dkms.conf)
CFLAGS_kernel/main.o := -DUDLINK_VERSION=\"$(udlink-version)\"

include $(src)/kernel/compat/probes.mk
# The unit tests compile some of the same files.
$(obj)/selftests/kunit: $(obj)/$(udlink-probed)
