# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
pkg_check_modules(LIBNL REQUIRED IMPORTED_TARGET libnl-3.0)

add_library(udlink SHARED
  access.cpp
  address.cpp
  address_text.cpp
  await.cpp
  completion_queue.cpp
  datagram.cpp
  endpoint.cpp
  error.cpp
  group.cpp
  mad.cpp
  message.cpp
  netlink.cpp
  open.cpp
  ports.cpp
  reaper.cpp
  sa_channel.cpp
  sa_events.cpp
  sa_query.cpp
  settings.cpp
  submission_queue.cpp)
target_include_directories(udlink PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(udlink PRIVATE PkgConfig::LIBNL Threads::Threads)
target_compile_options(udlink PRIVATE -fno-plt -fno-semantic-interposition)

set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libudlink.map)
target_link_options(udlink PRIVATE LINKER:--version-script=${symbols} LINKER:--no-undefined)
set_target_properties(udlink PROPERTIES
  LINK_DEPENDS ${symbols}
  SOVERSION 1
  VERSION 1.0.0)
