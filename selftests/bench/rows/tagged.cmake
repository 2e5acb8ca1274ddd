# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx)
pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)

add_library(bench-channels STATIC tagged/fabric.cpp tagged/partner.cpp tagged/ucx.cpp tagged/udlink.cpp)
target_link_libraries(bench-channels PUBLIC udlink Threads::Threads PRIVATE PkgConfig::LIBFABRIC PkgConfig::UCX)

add_executable(bench-tagged tagged/main.cpp)
target_link_libraries(bench-tagged PRIVATE bench-channels bench-meter)

add_executable(bench-access tagged/access.cpp)
target_link_libraries(bench-access PRIVATE bench-channels bench-meter PkgConfig::LIBFABRIC)

foreach(name overlap passive)
  add_executable(bench-${name} tagged/${name}.cpp)
  target_compile_definitions(bench-${name} PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(bench-${name} PRIVATE PkgConfig::MPI)
endforeach()
