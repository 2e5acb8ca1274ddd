# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make fuzz [FUZZ_SECONDS=1200]   every fuzzer in turn, each for that long
# make fuzz-NAME                  one of them
#
# Those of the module also take FUZZ_SEED, FUZZ_FABRIC=roce or ib, and KERNEL.

FUZZ_SECONDS ?= 1200
FUZZ_SEED ?= $(shell date +%s)
FUZZ_FABRIC ?= roce

host_fuzzers = fuzz-address fuzz-files fuzz-protocol fuzz-replies fuzz-rmpp
module_fuzzers = fuzz-ioctls fuzz-rings fuzz-packets

.PHONY: fuzz $(host_fuzzers) $(module_fuzzers)

fuzz: $(host_fuzzers) $(module_fuzzers)

$(host_fuzzers): fuzz-%:
	@selftests/fuzz/libfuzzer $* -max_total_time=$(FUZZ_SECONDS)

$(module_fuzzers): fuzz-%:
	@UDLINK_VM_TARGETS="all selftests/fuzz" selftests/vm/run --kernel $(or $(KERNEL),debug) \
		--fabric $(FUZZ_FABRIC) --timeout $$(($(FUZZ_SECONDS) + 900)) -- \
		fuzz_module --seed $(FUZZ_SEED) --seconds $(FUZZ_SECONDS) $*
