cmake_minimum_required(VERSION 3.25)
project(totals CXX)

find_package(windlass 0.1 REQUIRED)
add_executable(totals main.cc)
target_link_libraries(totals PRIVATE windlass::windlass)
