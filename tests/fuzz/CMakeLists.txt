# libFuzzer targets, for the preset `fuzzers`, which instruments the libraries too.
function(windlass_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  windlass_warnings(${name}_fuzzer)
endfunction()

windlass_fuzzer(plan windlass_plan)
windlass_fuzzer(sql windlass_sql)
windlass_fuzzer(event windlass_journal windlass_replay)
