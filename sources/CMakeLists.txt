windlass_folder(sources USES base sql database LIBRARIES ZLIB::ZLIB ${CSV_LIBRARY})
