# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

foreach(name IN ITEMS scripted query event)
  udlink_kselftest(sa_${name}_test ${name}_test.c)
  target_link_libraries(sa_${name}_test PRIVATE test_support)
endforeach()

add_executable(sa-watch watch.cpp)
target_link_libraries(sa-watch PRIVATE udlink)
