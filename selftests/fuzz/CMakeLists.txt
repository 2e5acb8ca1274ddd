# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

udlink_kselftest(fuzz_module main.c dice.c entries.c subject.c ioctls.c packets.c rings.c)
target_link_libraries(fuzz_module PRIVATE test_support)
# The simulator's shim lets user space include the wire format.
target_include_directories(fuzz_module PRIVATE ${PROJECT_SOURCE_DIR}/kernel ../sim)

# The script "libfuzzer" builds these, in a tree of their own that Clang instruments throughout.
function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

set(library ${PROJECT_SOURCE_DIR}/lib/udlink)
add_fuzzer(address ${library}/address_text.cpp ${library}/error.cpp)
target_include_directories(fuzz_address PRIVATE ${library} ${library}/include)

add_executable(fuzz_rmpp EXCLUDE_FROM_ALL rmpp.c ${PROJECT_SOURCE_DIR}/kernel/mad/rmpp/rmpp.c)
target_include_directories(fuzz_rmpp PRIVATE ${PROJECT_SOURCE_DIR}/kernel ../sim)
target_compile_definitions(fuzz_rmpp PRIVATE _GNU_SOURCE)
target_compile_options(fuzz_rmpp PRIVATE -w -UNDEBUG -fno-strict-aliasing -fno-sanitize-recover=all
  -fsanitize=fuzzer,address,undefined)
target_link_options(fuzz_rmpp PRIVATE -fsanitize=fuzzer,address,undefined)

add_fuzzer(files)
target_link_libraries(fuzz_files PRIVATE sweep_core)

add_fuzzer(replies)
target_link_libraries(fuzz_replies PRIVATE sweep_model)
