windlass_folder(audit USES base schemas journal replay plan
                LIBRARIES nlohmann_json::nlohmann_json)
include(html/embed.cmake)
