# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)

# All of the sweep that needs no device.
add_library(sweep_core STATIC
  changes.cpp dot.cpp encoding.cpp fabric.cpp files.cpp json.cpp layers.cpp prometheus.cpp rate.cpp
  report.cpp scheduler.cpp site_files.cpp survey.cpp text.cpp wire.cpp)
target_link_libraries(sweep_core
  PUBLIC PkgConfig::IBMAD tool_text
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

target_sources(udlink_tool PRIVATE command.cpp mad_transport.cpp)
target_link_libraries(udlink_tool PRIVATE sweep_core)
