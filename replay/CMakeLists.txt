windlass_folder(replay USES base schemas plan)
