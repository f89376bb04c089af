# Built against the installed library by tests/e2e/test_install.py.
cmake_minimum_required(VERSION 3.25)
project(probe CXX)

find_package(windlass REQUIRED)
add_executable(probe probe.cc)
target_link_libraries(probe PRIVATE windlass::windlass)
