windlass_folder(engine USES base sql schemas journal plan replay database loaders cubes)
