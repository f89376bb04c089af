windlass_folder(cubes USES base sql plan database loaders)
