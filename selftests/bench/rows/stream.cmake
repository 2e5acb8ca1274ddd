# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_executable(bench-stream stream.cpp)
target_link_libraries(bench-stream PRIVATE udlink Threads::Threads)
