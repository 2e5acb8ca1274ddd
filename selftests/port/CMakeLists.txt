# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_guest_tests(counter_test dest_test fault_test link_test pool_test route_test tunable_test)
