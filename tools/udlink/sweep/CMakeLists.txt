# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)
find_library(CSV csv REQUIRED)
find_library(UNISTRING unistring REQUIRED)

# All of the sweep that needs no device.
add_library(sweep_core STATIC
  files.cpp
  layers.cpp
  plan.cpp
  rate.cpp
  report.cpp
  routing.cpp
  state.cpp
  survey.cpp
  table.cpp

  gather/cable_trials.cpp
  gather/counter_reader.cpp
  gather/gather.cpp
  gather/inquiry.cpp
  gather/keys.cpp
  gather/lanes.cpp
  gather/prober.cpp
  gather/scheduler.cpp
  gather/tables.cpp
  gather/walk.cpp
  gather/wire.cpp

  input/cable_list.cpp
  input/encoding.cpp
  input/plan_files.cpp
  input/saved_sweep.cpp
  input/site_files.cpp

  judge/absence.cpp
  judge/changes.cpp
  judge/credit_loops.cpp
  judge/errors.cpp
  judge/judge.cpp
  judge/links.cpp
  judge/managers.cpp
  judge/memory.cpp
  judge/plan.cpp
  judge/plan_match.cpp
  judge/remarks.cpp
  judge/routes.cpp
  judge/silence.cpp

  print/csv.cpp
  print/dot.cpp
  print/html.cpp
  print/json.cpp
  print/prometheus.cpp
  print/slurm.cpp
  print/text.cpp)
target_link_libraries(sweep_core
  PUBLIC PkgConfig::IBMAD tool_text
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${CSV} ${UNISTRING})

# The page is built into the tool.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS print/page.css print/page.html print/page.js)
file(READ print/page.css page_style)
file(READ print/page.js page_script)
file(READ print/page.html page)
string(CONFIGURE "${page}" page @ONLY)
configure_file(print/page.hpp.in page.hpp @ONLY)
target_include_directories(sweep_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

target_sources(udlink_tool PRIVATE command.cpp gather/local_ports.cpp gather/mad_transport.cpp)
target_link_libraries(udlink_tool PRIVATE sweep_core)
