# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(IBUMAD REQUIRED IMPORTED_TARGET libibumad)

add_executable(bench-echo echo/main.cpp echo/port.cpp echo/udlink.cpp echo/umad.cpp)
target_link_libraries(bench-echo PRIVATE bench-meter udlink PkgConfig::IBUMAD)
