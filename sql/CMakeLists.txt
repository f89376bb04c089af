windlass_folder(sql USES base)
