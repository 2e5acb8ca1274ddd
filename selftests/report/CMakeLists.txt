# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(fmt REQUIRED)

add_executable(sweep-of sweep_of.cpp)
target_link_libraries(sweep-of PRIVATE sweep_core)
add_dependencies(sweep-of vhca-fattree)

udlink_gtest(plan_test names_test.cpp plan_test.cpp)
target_link_libraries(plan_test PRIVATE sweep_core fmt::fmt)
