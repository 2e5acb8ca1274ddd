# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(OMPI REQUIRED IMPORTED_TARGET GLOBAL ompi-c)

add_library(fabric_rig STATIC rig.cpp)
target_compile_options(fabric_rig PRIVATE -O0)
target_link_libraries(fabric_rig PUBLIC PkgConfig::LIBFABRIC GTest::gtest)

udlink_gtest(provider_test
  access_test.cpp control_test.cpp counter_test.cpp multi_receive_test.cpp queue_test.cpp
  transfer_test.cpp)
target_link_libraries(provider_test PRIVATE fabric_rig udlink)

udlink_gtest(provider_contract_test contract_test.cpp)
target_link_libraries(provider_contract_test PRIVATE fabric_rig)

add_executable(mpi_limits mpi_limits.c)
target_link_libraries(mpi_limits PRIVATE PkgConfig::OMPI)

add_executable(mpi_semantics mpi_semantics.c mpi_windows.c)
target_link_libraries(mpi_semantics PRIVATE PkgConfig::OMPI Threads::Threads)
