cmake_minimum_required(VERSION 3.25)
project(jankbox VERSION 0.1.0 LANGUAGES C CXX)

option(JANKBOX_TESTS "Build the tests" ON)
option(JANKBOX_BENCH "Build the benchmarks" OFF)
set(JANKBOX_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(.cmake/compiler.cmake)
include(.cmake/targets.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(LibArchive REQUIRED)
# Static, so that the agent does not load a shared libstdc++ for it.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(traceevent REQUIRED IMPORTED_TARGET libtraceevent)

jankbox_add_folders(base buffer config events sdk bundle agent uploader analysis backend cli)
add_custom_target(programs DEPENDS jankboxd jankbox_cli jankbox-server jankbox jankbox-example)

if(JANKBOX_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(JANKBOX_BENCH)
  add_subdirectory(bench)
endif()
