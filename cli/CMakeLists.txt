windlass_folder(cli USES base plan journal replay engine scaffold audit server
                LIBRARIES CLI11::CLI11 EXCLUDE main.cc)

add_executable(windlass main.cc)
set_target_properties(windlass PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(windlass PRIVATE windlass_cli)
windlass_warnings(windlass)
