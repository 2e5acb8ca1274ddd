# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(OMPI REQUIRED IMPORTED_TARGET GLOBAL ompi-c)

udlink_gtest(provider_test rig.cpp control_test.cpp queue_test.cpp transfer_test.cpp)
target_link_libraries(provider_test PRIVATE PkgConfig::LIBFABRIC)

add_executable(mpi_semantics mpi_semantics.c)
target_link_libraries(mpi_semantics PRIVATE PkgConfig::OMPI Threads::Threads)
