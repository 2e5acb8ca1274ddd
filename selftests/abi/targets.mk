# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

.PHONY: pin-abi

# It only adds. A promise is withdrawn by deleting its line by hand.
pin-abi:
	@$(run_tests) abi
	@find $(UDLINK_BUILD)/results -name 'abi-*.log' -exec sed -n 's/^# not yet pinned in //p' {} + | \
		while read -r name line; do echo "$$line" >>selftests/abi/pins/$${name%:}; done
	@for pins in selftests/abi/pins/*; do LC_ALL=C sort -u -o $$pins $$pins; done
