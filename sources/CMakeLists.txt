windlass_folder(sources USES base sql database LIBRARIES ZLIB::ZLIB simdjson::simdjson)
