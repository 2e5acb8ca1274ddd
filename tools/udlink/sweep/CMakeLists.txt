# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause

pkg_check_modules(IBMAD REQUIRED IMPORTED_TARGET libibmad)
find_library(UNISTRING unistring REQUIRED)

# All of the sweep that needs no device.
add_library(sweep_core STATIC
  files.cpp
  rate.cpp
  report.cpp
  routing.cpp
  state.cpp
  survey.cpp

  gather/cable_trials.cpp
  gather/counter_reader.cpp
  gather/gather.cpp
  gather/inquiry.cpp
  gather/keys.cpp
  gather/lanes.cpp
  gather/prober.cpp
  gather/scheduler.cpp
  gather/walk.cpp
  gather/wire.cpp

  input/encoding.cpp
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
  judge/routes.cpp
  judge/silence.cpp

  print/dot.cpp
  print/json.cpp
  print/layers.cpp
  print/prometheus.cpp
  print/text.cpp)
target_link_libraries(sweep_core
  PUBLIC PkgConfig::IBMAD tool_text
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json ${UNISTRING})

target_sources(udlink_tool PRIVATE command.cpp gather/local_ports.cpp gather/mad_transport.cpp)
target_link_libraries(udlink_tool PRIVATE sweep_core)
