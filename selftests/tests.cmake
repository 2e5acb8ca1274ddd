# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# What the lists of the folders here build on.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/selftests)

find_package(GTest REQUIRED)

# The kselftest harness comes from Debian's kernel source.
set(harness ${PROJECT_BINARY_DIR}/kselftest)
add_custom_command(
  OUTPUT ${harness}/kselftest_harness.h ${harness}/kselftest.h
  COMMAND ${PROJECT_SOURCE_DIR}/selftests/vm/copy-harness ${harness}
  DEPENDS ${PROJECT_SOURCE_DIR}/selftests/vm/copy-harness
  VERBATIM)
add_custom_target(kselftest_headers DEPENDS ${harness}/kselftest_harness.h)
add_library(kselftest INTERFACE)
add_dependencies(kselftest kselftest_headers)
target_include_directories(kselftest SYSTEM INTERFACE ${harness})
target_compile_definitions(kselftest INTERFACE _GNU_SOURCE=)
# The harness's macros leave parameters unused and compare mixed types.
target_compile_options(kselftest INTERFACE -Wno-unused-parameter -Wno-sign-compare)
target_link_libraries(kselftest INTERFACE Threads::Threads)

# udlink_kselftest(NAME SOURCE...): a C program on kselftest_harness.h.
function(udlink_kselftest name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE kselftest)
endfunction()

# udlink_gtest(NAME SOURCE...): a GoogleTest program; main() is supplied.
function(udlink_gtest name)
  add_executable(${name} ${ARGN})
  # Optimising the assertions' expansions would double the time to compile.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gmock GTest::gtest_main)
endfunction()

# udlink_guest_tests(NAME...): a kselftest from each NAME.c, with support/.
function(udlink_guest_tests)
  foreach(name IN LISTS ARGN)
    udlink_kselftest(${name} ${name}.c)
    target_link_libraries(${name} PRIVATE test_support)
  endforeach()
endfunction()
