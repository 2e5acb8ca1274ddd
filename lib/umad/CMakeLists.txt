# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The drop-in libibumad. It stays off the loader's path; "udlink run" selects it.

add_library(udlink_umad SHARED
  agents.cpp buffer.cpp choice.cpp devices.cpp names.cpp open.cpp pairs.cpp port.cpp sysfs.cpp
  transfer.cpp)
target_link_libraries(udlink_umad PRIVATE udlink Threads::Threads)
target_link_options(udlink_umad PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libibumad.map
  LINKER:--no-undefined LINKER:--no-undefined-version)
set_target_properties(udlink_umad PROPERTIES
  OUTPUT_NAME ibumad
  SOVERSION 3
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/udlink
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libibumad.map
  INSTALL_RPATH $ORIGIN/..)

install(TARGETS udlink_umad LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/udlink NAMELINK_SKIP)
