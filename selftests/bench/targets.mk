# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make bench [ROWS="mad-*"] [ROUNDS=3] [KERNEL=6.12] [ICOUNT=no]

.PHONY: bench

bench:
	@selftests/bench/run $(KERNEL:%=--kernel %) $(ROUNDS:%=--rounds %) \
		$(if $(filter no,$(ICOUNT)),--no-icount) $(ROWS:%='%')
