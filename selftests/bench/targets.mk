# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make bench [ROWS="mad-*"] [ROUNDS=3] [KERNEL=6.12] [ICOUNT=no]
# make budget        fails if a count of instructions is over its budget
# make bench-page    the manual's rows, and its tables from them; takes the same settings as bench

.PHONY: bench budget bench-page

bench_options = $(KERNEL:%=--kernel %) $(ROUNDS:%=--rounds %)

bench:
	@selftests/bench/run $(bench_options) $(if $(filter no,$(ICOUNT)),--no-icount) $(ROWS:%='%')

budget:
	@selftests/bench/run --strict --rounds 1 'cost-*' 'own-*'

bench-page:
	@selftests/bench/run --page --no-icount --rounds 3 $(bench_options) $(ROWS:%='%'); \
		status=$$?; selftests/bench/page && exit $$status
