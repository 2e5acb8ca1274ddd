# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_guest_tests(datagram_test multicast_test verbs_test)
target_link_libraries(verbs_test PRIVATE ibverbs)

add_executable(mckey-peer mckey_peer.c)
target_link_libraries(mckey-peer PRIVATE test_support)
