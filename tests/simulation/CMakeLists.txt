# Optimised like the engine, unlike the other tests: its worth is the number of histories it runs.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(simulator OBJECT ${sources})
target_link_libraries(simulator PUBLIC windlass_engine)
windlass_warnings(simulator)

add_executable(simulation)
target_link_libraries(simulation PRIVATE simulator)
if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME simulation COMMAND simulation --histories 5000)
else()
  add_test(NAME simulation COMMAND simulation --seed 5001 --histories 300)
endif()

# For tools/plant-bugs. The copies define all that the two libraries do, and so take their place.
set(plant ${PROJECT_SOURCE_DIR}/tools/plant-bugs)
file(GLOB_RECURSE originals CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/replay/*.cc
     ${PROJECT_SOURCE_DIR}/engine/*.cc)
add_custom_command(OUTPUT planted_replay.cc planted_engine.cc
                   COMMAND ${plant} --write ${CMAKE_CURRENT_BINARY_DIR}
                   DEPENDS ${plant} bugs.toml ${originals}
                           ${PROJECT_SOURCE_DIR}/database/mirror/standing.cc)
add_executable(planted_simulation EXCLUDE_FROM_ALL planted_replay.cc planted_engine.cc)
target_link_libraries(planted_simulation PRIVATE simulator)
target_compile_options(planted_simulation PRIVATE -O0)
set_target_properties(planted_simulation PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
add_test(NAME planted_bugs_apply COMMAND ${plant} --check)

set_target_properties(simulation planted_simulation
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
