# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# User space. Each folder of lib/, tools/ and selftests/ has its own list.
cmake_minimum_required(VERSION 3.20)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS dkms.conf)
file(STRINGS dkms.conf version REGEX "^PACKAGE_VERSION=")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(udlink VERSION ${version} LANGUAGES C CXX)

option(UDLINK_TESTS "Offer the tests, and make warnings errors" OFF)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(-Wall -Wextra)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()
if(UDLINK_TESTS)
  add_compile_options(-Werror)
endif()
include_directories(uapi)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Objects go to obj/, so that a program may have its folder's name.
function(add_folders parent)
  file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder} obj/${folder} ${ARGN})
  endforeach()
endfunction()

add_folders(lib)
add_folders(tools)
if(UDLINK_TESTS)
  include(selftests/tests.cmake)
  add_folders(selftests EXCLUDE_FROM_ALL)
endif()
