# Optimised like the engine, since its worth is the number of histories that it runs.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(real_sql_rig OBJECT ${sources} ../simulation/disk.cc)
target_link_libraries(real_sql_rig PUBLIC windlass_engine PRIVATE nlohmann_json::nlohmann_json)
windlass_warnings(real_sql_rig)

add_executable(real_sql)
target_link_libraries(real_sql PRIVATE real_sql_rig)

# For tools/plant-bugs, as in tests/simulation.
set(plant ${PROJECT_SOURCE_DIR}/tools/plant-bugs)
set(copies planted_replay.cc planted_engine.cc planted_cubes.cc)
file(GLOB_RECURSE originals CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/replay/*.cc
     ${PROJECT_SOURCE_DIR}/engine/*.cc ${PROJECT_SOURCE_DIR}/cubes/*.cc)
add_custom_command(OUTPUT ${copies}
                   COMMAND ${plant} --rig real_sql --write ${CMAKE_CURRENT_BINARY_DIR}
                   DEPENDS ${plant} bugs.toml ${originals})
add_executable(planted_real_sql EXCLUDE_FROM_ALL ${copies})
target_link_libraries(planted_real_sql PRIVATE real_sql_rig)
target_compile_options(planted_real_sql PRIVATE -O0)
set_target_properties(planted_real_sql PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

set_target_properties(real_sql planted_real_sql
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME real_sql COMMAND real_sql --histories 500)
else()
  add_test(NAME real_sql COMMAND real_sql --seed 301 --histories 20)
endif()
