windlass_folder(database USES base sql
                LIBRARIES SQLite::SQLite3 windlass_imported
                          nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# An object of its own, so that tools/plant-bugs can put a copy in its place.
set_source_files_properties(mirror/standing.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
