# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)
pkg_check_modules(IBUMAD REQUIRED IMPORTED_TARGET libibumad)

add_executable(vhca-bridge
  bridge/bridge.cpp bridge/client.cpp bridge/main.cpp bridge/nodes.cpp bridge/ports.cpp
  bridge/simulator.cpp bridge/topology.cpp)
target_link_libraries(vhca-bridge PRIVATE PkgConfig::IBMAD)
add_executable(vhca-console bridge/console.cpp)
add_executable(vhca-fattree fattree.cpp)
add_executable(vhca-burst checks/burst.c)
target_link_libraries(vhca-burst PRIVATE PkgConfig::IBUMAD)

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/vhca ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/vhca SYMBOLIC)
