# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

foreach(topic greed reach secrecy)
  udlink_kselftest(${topic}_test ${topic}_test.c)
  target_link_libraries(${topic}_test PRIVATE message_parties)
endforeach()
