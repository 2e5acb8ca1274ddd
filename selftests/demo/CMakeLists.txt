# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The manual's examples. They also show that the headers bear a strict compiler.
foreach(source first.c greet.cpp records.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${PROJECT_SOURCE_DIR}/Documentation/examples/${source})
  target_compile_options(${name} PRIVATE -Wpedantic -Wshadow -Wformat=2)
  target_link_libraries(${name} PRIVATE udlink)
endforeach()
