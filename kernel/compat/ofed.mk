# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# NVIDIA's OFED replaces ib_core, with other headers and symbol versions. If it
# has a tree for the target kernel, build against that. OFA_DIR names another
# tree, and an empty OFA_DIR means the kernel's own ib_core.

OFA_ROOT ?= /usr/src/ofa_kernel

# "default" serves whichever kernel OFED was last built for, and says which.
udlink-ofa-trees := $(OFA_ROOT)/$(UTS_MACHINE)/$(KERNELRELEASE) $(OFA_ROOT)/$(KERNELRELEASE) \
	$(shell grep -qsxF 'KVERSION=$(KERNELRELEASE)' $(OFA_ROOT)/default/configure.mk.kernel && \
		echo $(OFA_ROOT)/default)
OFA_DIR ?= $(patsubst %/Module.symvers,%,$(firstword $(wildcard $(udlink-ofa-trees:=/Module.symvers))))

ifneq ($(OFA_DIR),)
udlink-ofa-needs := $(OFA_DIR)/Module.symvers $(OFA_DIR)/include/rdma/ib_verbs.h
ifneq ($(wildcard $(filter /%,$(udlink-ofa-needs))),$(udlink-ofa-needs))
$(error OFA_DIR=$(OFA_DIR) is not the absolute path of a tree with Module.symvers and include/rdma)
endif

# Only these flags come before the kernel's own include folders.
NOSTDINC_FLAGS += -I$(OFA_DIR)/include -I$(OFA_DIR)/include/uapi
udlink-ofa-flags := $(addprefix -include ,$(wildcard $(OFA_DIR)/include/linux/compat-2.6.h))
subdir-ccflags-y += $(udlink-ofa-flags)
KBUILD_EXTRA_SYMBOLS += $(OFA_DIR)/Module.symvers
endif
