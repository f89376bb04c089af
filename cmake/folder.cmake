function(windlass_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # When optimising, g++ 12 reports these inside std::string and std::optional.
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-maybe-uninitialized)
  endif()
  if(WINDLASS_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
endfunction()

# Makes the target windlass_<name> from the sources in and below the current folder.
# USES names the folders that it may include; including any other stops the configuration.
# LIBRARIES are outside libraries, which stay out of the folder's public headers.
function(windlass_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES;EXCLUDE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc *.h)
  foreach(source ${sources})
    file(STRINGS ${source} includes REGEX "^#include \"[a-z]+/")
    foreach(line ${includes})
      string(REGEX REPLACE "^#include \"([a-z]+)/.*" "\\1" used "${line}")
      if(NOT used STREQUAL name AND NOT used IN_LIST arg_USES)
        message(FATAL_ERROR "${name}/${source} includes ${used}/, which ${name}/ may not use")
      endif()
    endforeach()
  endforeach()
  if(arg_EXCLUDE)
    list(REMOVE_ITEM sources ${arg_EXCLUDE})
  endif()
  add_library(windlass_${name} STATIC ${sources} CMakeLists.txt)
  set_target_properties(windlass_${name} PROPERTIES LINKER_LANGUAGE CXX)
  list(TRANSFORM arg_USES PREPEND windlass_)
  target_include_directories(windlass_${name} PUBLIC ${windlass_SOURCE_DIR})
  target_link_libraries(windlass_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
  windlass_warnings(windlass_${name})
endfunction()

# Every generated header; clang-tidy needs them before anything is compiled.
add_custom_target(generated)
