# One shared library that shows only what its header declares, so that a program needs none of
# windlass's own dependencies to build, and may use other versions of those that are headers.
add_library(windlass_library SHARED function.cc plan.cc)
add_library(windlass::windlass ALIAS windlass_library)
target_link_libraries(windlass_library PRIVATE windlass_engine windlass_audit)
target_link_options(windlass_library PRIVATE LINKER:--no-undefined
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_sources(windlass_library PUBLIC FILE_SET HEADERS BASE_DIRS include
               FILES include/windlass/windlass.h)
target_compile_features(windlass_library PUBLIC cxx_std_20)
# Later versions only add to the header, so the soname stays that of the first, and a request for
# any earlier version matches.
set_target_properties(windlass_library PROPERTIES OUTPUT_NAME windlass EXPORT_NAME windlass
                      VERSION ${PROJECT_VERSION}
                      SOVERSION 0.1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
windlass_warnings(windlass_library)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(windlassConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/windlass)
install(TARGETS windlass_library EXPORT windlass
        LIBRARY COMPONENT library FILE_SET HEADERS COMPONENT library)
install(EXPORT windlass NAMESPACE windlass:: FILE windlassConfig.cmake DESTINATION ${config_dir}
        COMPONENT library)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/windlassConfigVersion.cmake DESTINATION ${config_dir}
        COMPONENT library)
