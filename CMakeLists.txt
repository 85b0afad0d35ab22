cmake_minimum_required(VERSION 3.25)
# Cap'n Proto's package file needs C.
project(shoal VERSION 0.1.0 LANGUAGES C CXX)

option(SHOAL_ACTORS "Build the actors and the command line, not only runtime/" ON)
option(SHOAL_PYTHON "Build the Python module" OFF)
option(SHOAL_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Fused multiply-add would let a weighted draw round differently from one processor to the next.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
# g++ 12 sees overlapping copies in std::string that are not there.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CapnProto REQUIRED)
find_package(spdlog REQUIRED)
find_package(fmt REQUIRED)

add_subdirectory(messages)
add_subdirectory(runtime)
if(SHOAL_ACTORS)
  add_subdirectory(actors)
  add_subdirectory(apps)
endif()
if(SHOAL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
