# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

set(protocol ${PROJECT_SOURCE_DIR}/kernel/message/protocol)
file(GLOB protocol_sources CONFIGURE_DEPENDS ${protocol}/*.c)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

add_executable(udlink_sim ${protocol_sources} world.c network.c adapter.c node.c model.c program.c
  main.c flow.c hostile.c lanes.c rails.c sessions.c traffic.c)
target_include_directories(udlink_sim PRIVATE . ${protocol})
target_compile_definitions(udlink_sim PRIVATE _GNU_SOURCE)
# The warnings that are off are off in the kernel too.
target_compile_options(udlink_sim PRIVATE -O1 -fno-strict-aliasing ${sanitizers}
  -Wno-unused-parameter -Wno-sign-compare -Wno-missing-field-initializers)
target_link_options(udlink_sim PRIVATE ${sanitizers})
