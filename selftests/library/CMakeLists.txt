# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
udlink_gtest(library_test
  host_test.cpp packet_test.cpp message_test.cpp settings_test.cpp wait_test.cpp)
target_link_libraries(library_test PRIVATE udlink Threads::Threads)
