# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make            the module for the running kernel (or KDIR) and user space
# make packages   install the Debian packages that this needs
# make install    see tools/packaging/targets.mk, also for "make deb" and "make rpm"
# make demo       two guests exchange MADs and datagrams
# make check      the tests that need no guest
# make test       the tests on 6.12; T=FOLDER or T=FOLDER/NAME picks some, KERNEL= a kernel
# make test-rest  the other kernels, installing, the fuzzers and the test bed's own tests
# make test-all   every test on every kernel
# make test-NAME  a long suite; "make list-tests" names them
# make lint       the linters; FILES= picks some files
#
# Everything is built in build/. Documentation/testing.md has the details.

KDIR ?= /lib/modules/$(shell uname -r)/build
UDLINK_BUILD ?= build
override UDLINK_BUILD := $(abspath $(UDLINK_BUILD))
export UDLINK_BUILD

# Each kernel keeps its own objects.
module_tree = $(UDLINK_BUILD)/module/$(firstword $(shell realpath $(KDIR) | cksum))

.PHONY: all user module packages demo check test test-all list-tests lint clean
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

run_tests = selftests/runner/run $(KERNEL:%=--kernel %)

check:
	@$(run_tests) --host $(T)

test:
	@$(run_tests) $(T)

test-all:
	@$(run_tests) --everywhere $(T)

test-%:
	@$(run_tests) --suite $* $(T)

list-tests:
	@$(run_tests) --list $(T)

lint:
	@tools/make/lint $(FILES)

clean:
	rm -rf $(UDLINK_BUILD)

-include tools/*/targets.mk selftests/*/targets.mk
