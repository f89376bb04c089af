windlass_folder(base LIBRARIES OpenSSL::Crypto spdlog::spdlog nlohmann_json::nlohmann_json)
target_link_libraries(windlass_base PUBLIC windlass_abseil fmt::fmt Threads::Threads)
set_source_files_properties(version.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS WINDLASS_VERSION="${PROJECT_VERSION}")
