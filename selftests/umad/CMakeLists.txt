# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# These link with the stock libibumad, and "udlink run" swaps it, as for any other program.

add_library(umad_rig STATIC rig.c)
target_link_libraries(umad_rig PUBLIC test_support ibumad)

foreach(name IN ITEMS port transfer waiting dropin)
  udlink_kselftest(umad_${name}_test ${name}_test.c)
  target_link_libraries(umad_${name}_test PRIVATE umad_rig)
endforeach()

add_executable(umad-describe describe.c)
target_link_libraries(umad-describe PRIVATE ibumad)
