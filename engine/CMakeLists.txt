windlass_folder(engine USES base schemas journal plan replay database loaders)
