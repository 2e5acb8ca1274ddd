# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(LIBFABRIC IMPORTED_TARGET GLOBAL libfabric>=1.17)
if(NOT LIBFABRIC_FOUND)
  message(WARNING "The libfabric provider will not be built, and MPI cannot use udlink: "
    "install the headers of libfabric 1.17 or later (Debian: libfabric-dev).")
  return()
endif()

add_library(udlink-fi MODULE
  access.cpp
  access_calls.cpp
  address_vector.cpp
  calls.cpp
  completion_queue.cpp
  counter.cpp
  domain.cpp
  endpoint.cpp
  error_text.cpp
  event_queue.cpp
  exposures.cpp
  fabric.cpp
  info.cpp
  memory_region.cpp
  multi_receive.cpp
  operations.cpp
  peer_map.cpp
  provider.cpp
  reap.cpp
  service.cpp
  sources.cpp
  transfer.cpp
  wait_object.cpp)
target_compile_definitions(udlink-fi PRIVATE
  UDLINK_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
  UDLINK_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(udlink-fi PRIVATE udlink PkgConfig::LIBFABRIC Threads::Threads)
target_link_options(udlink-fi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined)
set_target_properties(udlink-fi PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN/..
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS udlink-fi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/libfabric)
