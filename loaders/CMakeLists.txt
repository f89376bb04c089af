windlass_folder(loaders USES base plan database LIBRARIES ZLIB::ZLIB ${CSV_LIBRARY})
