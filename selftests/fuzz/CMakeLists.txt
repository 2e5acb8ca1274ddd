# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_kselftest(fuzz_module main.c dice.c entries.c subject.c ioctls.c packets.c rings.c)
target_link_libraries(fuzz_module PRIVATE test_support)
# The simulator's shim lets user space include the wire format.
target_include_directories(fuzz_module PRIVATE ${PROJECT_SOURCE_DIR}/kernel/message ../sim)
