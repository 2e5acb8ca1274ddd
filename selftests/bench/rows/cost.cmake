# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(bench-steady cost/steady.cpp cost/tracepoint.cpp)
target_link_libraries(bench-steady PRIVATE udlink)

add_executable(bench-idle cost/idle.cpp)
target_link_libraries(bench-idle PRIVATE udlink)
