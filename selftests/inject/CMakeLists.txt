# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_kselftest(inject injectors.c main.c messages.c pair.c scenarios.c)
target_link_libraries(inject PRIVATE test_support)
