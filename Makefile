# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make            the module for the running kernel (or KDIR) and user space
# make packages   install the Debian packages that this needs
# make demo       two guests exchange MADs and datagrams
#
# Everything is built in build/. Documentation/testing.md has the details.

KDIR ?= /lib/modules/$(shell uname -r)/build
UDLINK_BUILD ?= build
override UDLINK_BUILD := $(abspath $(UDLINK_BUILD))
export UDLINK_BUILD

# Each kernel keeps its own objects.
module_tree = $(UDLINK_BUILD)/module/$(firstword $(shell realpath $(KDIR) | cksum))

.PHONY: all user module packages demo clean
.NOTPARALLEL:

all: user module

user:
	@tools/make/user all

module:
ifneq ($(wildcard $(KDIR)/Makefile),)
	@tools/make/module $(KDIR) $(module_tree) .
	@cp $(module_tree)/udlink.ko $(UDLINK_BUILD)
else
	@echo "udlink.ko was not built: there are no kernel headers in $(KDIR)." >&2
	@echo "Install your kernel's headers (Debian: linux-headers-$$(uname -r)), or set KDIR." >&2
	@test "$(origin KDIR)" = file
endif

packages:
	@tools/make/install-packages tools/make/packages

demo:
	@UDLINK_VM_TARGETS="all selftests/demo" selftests/vm/run --nodes 2 --no-load --label -- selftests/demo/demo.sh

clean:
	rm -rf $(UDLINK_BUILD)

-include tools/*/targets.mk selftests/*/targets.mk
