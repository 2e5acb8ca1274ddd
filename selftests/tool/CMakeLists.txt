# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(false_server false_server.cpp)
target_link_libraries(false_server PRIVATE udlink)

add_executable(hold_module hold_module.c)
target_link_libraries(hold_module PRIVATE udlink Threads::Threads)
