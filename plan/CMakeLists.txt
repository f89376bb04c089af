windlass_folder(plan USES base LIBRARIES tomlplusplus::tomlplusplus)
