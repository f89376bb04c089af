find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_library(PG_QUERY_LIBRARY pg_query REQUIRED)

# Builds tests/<folder>/*.cc into the program <name>_test, linked with the further arguments.
function(windlass_test name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cc)
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gtest_main GTest::gmock rapidcheck)
  windlass_warnings(${name}_test)
  # Checking the code under test matters; optimising the test itself only slows the build.
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

windlass_test(base unit/base windlass_base)

windlass_test(journal unit/journal windlass_journal windlass_rocksdb)

windlass_test(plan unit/plan windlass_plan nlohmann_json::nlohmann_json)

windlass_test(replay unit/replay windlass_replay)

windlass_test(sql unit/sql windlass_sql SQLite::SQLite3 ${PG_QUERY_LIBRARY})

windlass_test(database unit/database windlass_database SQLite::SQLite3)

windlass_test(sources unit/sources windlass_sources)

windlass_test(cubes unit/cubes windlass_cubes)

windlass_test(audit unit/audit windlass_audit nlohmann_json::nlohmann_json)

windlass_test(server unit/server windlass_server)

add_subdirectory(simulation)
add_subdirectory(real_sql)
windlass_test(sweep sweep windlass_engine windlass_rocksdb)

# Other projects and presets build these. Naming them here gives tools/lint their compiler flags.
file(GLOB elsewhere CONFIGURE_DEPENDS fuzz/*.cc library/*.cc ${PROJECT_SOURCE_DIR}/examples/*/*.cc)
add_library(built_elsewhere OBJECT EXCLUDE_FROM_ALL ${elsewhere})
set_target_properties(built_elsewhere PROPERTIES UNITY_BUILD OFF)
target_link_libraries(built_elsewhere PRIVATE windlass_library windlass_engine)
