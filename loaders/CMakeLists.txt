windlass_folder(loaders USES base sql plan database sources
  LIBRARIES nlohmann_json::nlohmann_json ZLIB::ZLIB)
