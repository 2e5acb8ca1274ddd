# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
add_library(bench-meter STATIC instructions.cpp meter.cpp)
target_include_directories(bench-meter PUBLIC .)

# Each owner of rows lists its programs in a file beside them.
file(GLOB programs CONFIGURE_DEPENDS rows/*.cmake)
foreach(list IN LISTS programs)
  include(${list})
endforeach()
