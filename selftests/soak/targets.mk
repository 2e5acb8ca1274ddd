# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make soak   20 minutes of checked traffic under disturbances, on the debug kernel

.PHONY: soak

soak:
	@V=1 $(run_tests) --suite soak
