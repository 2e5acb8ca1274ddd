# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(tool_text STATIC host_list.cpp metrics.cpp names.cpp progress.cpp text.cpp)
target_include_directories(tool_text INTERFACE .)
target_link_libraries(tool_text PRIVATE fmt::fmt)

# The library has the target name "udlink".
add_executable(udlink_tool
  bench.cpp
  check.cpp
  command.cpp
  devices.cpp
  echo.cpp
  holders.cpp
  json.cpp
  lid_finder.cpp
  main.cpp
  ping.cpp
  pinger.cpp
  rounds.cpp
  route.cpp
  run.cpp
  serve.cpp
  stat.cpp
  targets.cpp)
set_target_properties(udlink_tool PROPERTIES OUTPUT_NAME udlink)
target_include_directories(udlink_tool PRIVATE .)
target_link_libraries(udlink_tool PRIVATE
  udlink tool_text CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# These are templates that run once, and -O2 would treble their time to compile. With -O0 the linker
# would take their slow copies of std::string's members for the whole program.
set_source_files_properties(json.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_DEFINITIONS UDLINK_VERSION="${PROJECT_VERSION}")

file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(run.cpp PROPERTIES COMPILE_DEFINITIONS
  "UDLINK_LIBDIR=\"${libdir}\";UDLINK_LIBFABRIC_LIBDIR=\"${LIBFABRIC_LIBDIR}\"")
set_target_properties(udlink_tool PROPERTIES INSTALL_RPATH $ORIGIN/${libdir})
install(TARGETS udlink_tool)

add_subdirectory(sweep)
