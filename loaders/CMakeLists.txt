windlass_folder(loaders USES base sql plan database sources)
