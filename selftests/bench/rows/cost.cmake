# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(bench-steady cost/steady.cpp cost/tracepoint.cpp)
target_link_libraries(bench-steady PRIVATE udlink)

add_library(bench-counter MODULE cost/plugin.cpp)
target_include_directories(bench-counter PRIVATE .)
set_target_properties(bench-counter PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

add_executable(bench-path cost/path.cpp)
target_link_libraries(bench-path PRIVATE bench-channels bench-meter)

add_executable(bench-idle cost/idle.cpp)
target_link_libraries(bench-idle PRIVATE udlink)
