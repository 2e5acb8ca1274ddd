# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

set(kernel ${PROJECT_SOURCE_DIR}/kernel)
file(GLOB protocol CONFIGURE_DEPENDS
  ${kernel}/message/atomic/*.c ${kernel}/message/match/*.c
  ${kernel}/message/reliable/*.c ${kernel}/message/transfer/*.c)
set(rc channel.c expose.c fetch.c piece.c rc.c)
list(TRANSFORM rc PREPEND ${kernel}/message/rc/)
list(APPEND protocol ${rc} ${kernel}/base/table.c ${kernel}/message/wire.c)
set(bed adapter.c hostile.c initiator.c ledger.c memory.c network.c node.c program.c real_memory.c
  traffic.c world.c)
set(cases accesses.c atomics.c channels.c flow.c main.c matching.c promises.c rails.c rates.c
  sessions.c storm.c straight.c)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

function(add_simulator name)
  cmake_parse_arguments(PARSE_ARGV 1 the "" "" "SOURCES;OPTIONS")
  add_executable(${name} ${protocol} ${bed} ${the_SOURCES})
  target_include_directories(${name} PRIVATE . ${kernel})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  # The warnings that are off are off in the kernel too.
  target_compile_options(${name} PRIVATE -fno-strict-aliasing ${the_OPTIONS}
    -Wno-unused-parameter -Wno-sign-compare -Wno-missing-field-initializers)
  target_link_options(${name} PRIVATE ${the_OPTIONS})
endfunction()

add_simulator(udlink_sim SOURCES ${cases} OPTIONS -O1 ${sanitizers})

# The scripts "fast" and "libfuzzer" build these.
add_simulator(udlink_sim_fast SOURCES ${cases} OPTIONS -O2)
# Clang objects to adding 0 to NULL, which the kernel allows.
add_simulator(fuzz_protocol SOURCES fuzz.c
  OPTIONS -O1 -w ${sanitizers} -fsanitize=fuzzer -fno-sanitize=pointer-overflow)
set_target_properties(udlink_sim_fast fuzz_protocol PROPERTIES EXCLUDE_FROM_ALL ON)
