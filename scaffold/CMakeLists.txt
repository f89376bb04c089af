windlass_folder(scaffold USES base sql plan database)
