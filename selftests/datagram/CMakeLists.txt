# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_guest_tests(datagram_test verbs_test)
target_link_libraries(verbs_test PRIVATE ibverbs)
