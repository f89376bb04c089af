windlass_folder(plan USES base sql LIBRARIES tomlplusplus::tomlplusplus)
