# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

add_library(message_parties STATIC flood.c impostor.c link.c party.c stream.c)
target_link_libraries(message_parties PUBLIC test_support)
# The simulator's shim lets user space include the wire format.
target_include_directories(message_parties PUBLIC
  ${PROJECT_SOURCE_DIR}/kernel ${PROJECT_SOURCE_DIR}/selftests/sim)

foreach(topic access bound budget deep drain failure handler hostile huge linger local matching
    memory model numa outage rails rc rc_peer region transfer two_nodes vhca)
  udlink_kselftest(msg_${topic}_test msg_${topic}_test.c)
  target_link_libraries(msg_${topic}_test PRIVATE message_parties)
endforeach()
target_link_libraries(msg_rc_test PRIVATE ibverbs)
target_link_libraries(msg_rc_peer_test PRIVATE ibverbs)
