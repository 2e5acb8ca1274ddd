# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_gtest(sweep_test files_test.cpp model_fabric.cpp survey_test.cpp)
target_link_libraries(sweep_test PRIVATE sweep_core)

udlink_guest_tests(query_test)
