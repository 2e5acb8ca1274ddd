# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

add_library(ib_rig STATIC rig.c)
target_link_libraries(ib_rig PUBLIC test_support)

foreach(name IN ITEMS smp subnet fault handle removal)
  udlink_kselftest(ib_${name}_test ${name}_test.c)
  target_link_libraries(ib_${name}_test PRIVATE ib_rig)
endforeach()
