cmake_minimum_required(VERSION 3.25)
project(windlass VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Runs a data warehouse's incremental loads exactly once")

option(WINDLASS_TESTS "Build the tests" OFF)
option(WINDLASS_BENCHMARKS "Build the benchmarks" OFF)
option(WINDLASS_FUZZERS "Build the libFuzzer targets (needs clang)" OFF)
option(WINDLASS_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Each folder as one unit builds several times faster.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# In such code, g++ would else inline no function that another unit can see.
add_compile_options(-fno-semantic-interposition)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/linking.cmake)
include(cmake/folder.cmake)

foreach(folder base sql schemas journal plan replay database sources loaders
               cubes engine audit library)
  add_subdirectory(${folder})
endforeach()
# A project that fetches windlass gets the library alone.
if(PROJECT_IS_TOP_LEVEL)
  foreach(folder scaffold server cli packaging)
    add_subdirectory(${folder})
  endforeach()
endif()

if(WINDLASS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WINDLASS_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(WINDLASS_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
