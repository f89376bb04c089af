windlass_folder(sources USES base sql database
  LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB simdjson::simdjson)
