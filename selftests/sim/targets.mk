# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make fuzz-protocol [FUZZ_SECONDS=1200]   libFuzzer on the message protocol

FUZZ_SECONDS ?= 1200
protocol_fuzz = $(UDLINK_BUILD)/fuzz/protocol
protocol_fuzz_sources = $(wildcard kernel/message/protocol/*.c) \
	$(addprefix selftests/sim/,adapter.c fuzz.c hostile.c model.c network.c node.c program.c \
		traffic.c world.c)

.PHONY: fuzz-protocol

$(protocol_fuzz)/fuzzer: $(protocol_fuzz_sources) $(wildcard kernel/message/protocol/*.h selftests/sim/*.h)
	@tools/make/install-packages selftests/sim/packages
	@mkdir -p $(@D)/corpus
	@clang -std=gnu2x -O1 -g -D_GNU_SOURCE -fno-strict-aliasing -fsanitize=fuzzer,address,undefined \
		-fno-sanitize-recover=all -Iselftests/sim -Ikernel/message/protocol \
		$(protocol_fuzz_sources) -o $@

fuzz-protocol:
	@selftests/fuzz/libfuzzer protocol -max_total_time=$(FUZZ_SECONDS) -timeout=20
