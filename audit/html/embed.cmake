# Writes audit/html/templates.inc: each file of templates/ as {"name", R"(text)"}.
file(GLOB templates CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/templates/*)
set(entries "")
foreach(template ${templates})
  cmake_path(GET template FILENAME name)
  file(READ ${template} text)
  string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/audit/html/templates.inc
     CONTENT "@entries@" @ONLY)
