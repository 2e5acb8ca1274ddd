# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_kselftest(soak accesses.c datagrams.c mads.c main.c messages.c worker.c)
target_link_libraries(soak PRIVATE test_support)
