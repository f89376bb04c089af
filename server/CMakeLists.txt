windlass_folder(server USES base plan schemas journal replay engine audit
                LIBRARIES PkgConfig::httplib prometheus-cpp::core
                          nlohmann_json::nlohmann_json OpenSSL::SSL OpenSSL::Crypto windlass_imported)
