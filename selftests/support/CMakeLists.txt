# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

add_library(test_support STATIC check.c endpoint.c fabric.c mad.c peer.c process.c raw.c sysfs.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/selftests)
target_link_libraries(test_support PUBLIC kselftest udlink)
