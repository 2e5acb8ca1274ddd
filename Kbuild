# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

obj-m += udlink.o
ifdef UDLINK_KUNIT
obj-m += selftests/kunit/
endif

subdir-ccflags-y += -I$(src)/kernel -I$(src)/uapi -I$(obj)/kernel

udlink-y := kernel/main.o kernel/trace.o
udlink-y += $(addprefix kernel/base/, account.o counters.o pool.o table.o work.o)
udlink-y += $(addprefix kernel/port/, abilities.o addr.o ah.o cq.o debugfs.o dest.o events.o \
	gid.o group.o neighbour.o port.o rail.o route.o thread.o tunables.o)
udlink-y += $(addprefix kernel/ud/, qp.o recv.o send.o)
udlink-y += $(addprefix kernel/endpoint/, kick.o lifetime.o linger.o op.o \
	progress.o submit.o thread_client.o wait.o)
udlink-y += $(addprefix kernel/node/, file.o node.o rings.o setup.o sysfs.o)
udlink-y += $(addprefix kernel/datagram/, datagram.o multicast.o)
udlink-y += $(addprefix kernel/mad/, agent.o assembler.o long.o own_qp.o query.o \
	request.o segmenter.o service.o shared_qp.o submit.o rmpp/rmpp.o)
udlink-y += $(addprefix kernel/memory/, buffer.o pager.o pin.o region.o)
udlink-$(CONFIG_MMU_NOTIFIER) += kernel/memory/known.o
udlink-y += $(addprefix kernel/message/, complete.o ioctl.o one_sided.o rail.o \
	service.o submit.o wire.o within.o atomic/atomic.o atomic/float.o match/match.o \
	local/copy.o local/inbox.o local/share.o)
udlink-y += $(addprefix kernel/message/reliable/, ack.o pacing.o path.o peer.o \
	receive.o reliable.o session.o timer.o transmit.o)
udlink-y += $(addprefix kernel/message/transfer/, access.o arrival.o control.o \
	credit.o delivery.o direct.o drain.o emit.o incoming.o outgoing.o receive.o \
	request.o stream.o transfer.o)
udlink-y += $(addprefix kernel/message/rc/, channel.o charge.o expose.o fetch.o \
	mapping.o piece.o qp.o queue.o rc.o)

udlink-version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"$$/\1/p' $(src)/dkms.conf)
CFLAGS_kernel/main.o := -DUDLINK_VERSION=\"$(udlink-version)\"

include $(src)/kernel/compat/probes.mk
# The unit tests compile some of the same files.
$(obj)/selftests/kunit: $(obj)/$(udlink-probed)
