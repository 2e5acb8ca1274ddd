# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

add_library(sweep_model STATIC model_fabric.cpp)
target_include_directories(sweep_model INTERFACE .)
target_link_libraries(sweep_model PUBLIC sweep_core)

udlink_gtest(sweep_test agents_test.cpp files_test.cpp survey_test.cpp verdict_test.cpp)
target_link_libraries(sweep_test PRIVATE sweep_model)

add_executable(sweep-generate generate.cpp)
target_link_libraries(sweep-generate PRIVATE sweep_model)

udlink_guest_tests(query_test)
