# Shared, Abseil's 30 libraries and RocksDB's symbols take half of a short command's time to load.
# So a program links their archives. Debian does not build those for use in a shared library.
set(is_program "$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>")

add_library(windlass_rocksdb INTERFACE)
target_link_libraries(windlass_rocksdb INTERFACE
                      "$<IF:${is_program},RocksDB::rocksdb,RocksDB::rocksdb-shared>")

find_library(ABSL_ARCHIVE libabsl_base.a REQUIRED)
cmake_path(GET ABSL_ARCHIVE PARENT_PATH absl_folder)
file(GLOB absl_archives ${absl_folder}/libabsl_*.a)
list(JOIN absl_archives "," absl_archives)
add_library(windlass_abseil INTERFACE)
target_link_libraries(windlass_abseil INTERFACE
                      "$<${is_program}:-Wl,--start-group,${absl_archives},--end-group>"
                      "$<$<NOT:${is_program}>:absl::statusor;absl::strings;absl::time>")

# The headers of the libraries that base/shared_library.h loads when they are needed.
add_library(windlass_imported INTERFACE)
target_include_directories(windlass_imported SYSTEM INTERFACE ${CURL_INCLUDE_DIRS}
                           ${mariadb_INCLUDE_DIRS} ${ODBC_INCLUDE_DIRS} ${PostgreSQL_INCLUDE_DIRS}
                           ${systemd_INCLUDE_DIRS})
