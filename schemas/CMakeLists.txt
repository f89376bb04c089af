set(header ${PROJECT_BINARY_DIR}/generated/schemas/journal_generated.h)
add_custom_command(
  OUTPUT ${header}
  COMMAND flatbuffers::flatc --cpp --cpp-std c++17 --scoped-enums --gen-object-api --reflect-names
          -o ${PROJECT_BINARY_DIR}/generated/schemas ${CMAKE_CURRENT_SOURCE_DIR}/journal.fbs
  DEPENDS journal.fbs)
add_custom_target(windlass_schemas_header DEPENDS ${header})
add_dependencies(generated windlass_schemas_header)

add_library(windlass_schemas INTERFACE)
add_dependencies(windlass_schemas windlass_schemas_header)
target_include_directories(windlass_schemas SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
