# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The examples, against an installed udlink.
cmake_minimum_required(VERSION 3.20)
project(udlink_examples LANGUAGES C CXX)
find_package(udlink REQUIRED)

add_executable(first first.c)
target_link_libraries(first PRIVATE udlink::udlink)

foreach(name greet records)
  add_executable(${name} ${name}.cpp)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_link_libraries(${name} PRIVATE udlink::udlink)
endforeach()
