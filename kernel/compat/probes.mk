# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Distributions backport freely, so a version number says little. Each
# probes/NAME.c that compiles defines UDLINK_HAVE_NAME in probed.h, and so does
# each symbol of udlink-exports that the kernel exports.

# The probes must see the headers that the module will.
include $(src)/kernel/compat/ofed.mk

udlink-probes := $(wildcard $(src)/kernel/compat/probes/*.c)
udlink-exports := int_active_memcg
udlink-probed := kernel/compat/probed.h

udlink-probe-cc = $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h $(udlink-ofa-flags) \
	$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME=\"probe\" \
	-Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -fsyntax-only

quiet_cmd_udlink_probe = PROBE   $@
      cmd_udlink_probe = mkdir -p $(@D); { \
	for probe in $(udlink-probes); do \
		! $(udlink-probe-cc) $$probe 2>/dev/null || basename $$probe .c; \
	done; \
	grep -sow $(udlink-exports:%=-e %) $(objtree)/Module.symvers; \
	} | tr a-z A-Z | sed 's/^/$(pound)define UDLINK_HAVE_/' > $@

$(obj)/$(udlink-probed): $(udlink-probes) FORCE
	$(call if_changed,udlink_probe)

targets += $(udlink-probed)
clean-files += $(udlink-probed)

$(addprefix $(obj)/, $(udlink-y)): $(obj)/$(udlink-probed)
