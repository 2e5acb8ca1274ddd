# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(LIBFABRIC REQUIRED IMPORTED_TARGET GLOBAL libfabric>=1.17)

add_library(udlink-fi MODULE
  address_vector.cpp
  calls.cpp
  completion_queue.cpp
  domain.cpp
  endpoint.cpp
  error_text.cpp
  event_queue.cpp
  fabric.cpp
  info.cpp
  memory_region.cpp
  provider.cpp
  transfer.cpp
  wait_object.cpp)
target_compile_definitions(udlink-fi PRIVATE
  UDLINK_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
  UDLINK_VERSION_MINOR=${PROJECT_VERSION_MINOR})
target_link_libraries(udlink-fi PRIVATE udlink PkgConfig::LIBFABRIC)
target_link_options(udlink-fi PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--no-undefined)
set_target_properties(udlink-fi PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libfabric
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

install(TARGETS udlink-fi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/libfabric)
