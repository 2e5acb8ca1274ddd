# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# make coverage [T=FOLDER...]   the module's lines that the tests run, on the debug kernel

.PHONY: coverage

coverage:
	@selftests/coverage/measure $(T)
