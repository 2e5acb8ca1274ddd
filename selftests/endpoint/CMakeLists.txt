# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_guest_tests(account_test lifetime_test rights_test ring_test setup_test thread_test wait_test)
