windlass_folder(loaders USES base sql plan database LIBRARIES ZLIB::ZLIB ${CSV_LIBRARY})
