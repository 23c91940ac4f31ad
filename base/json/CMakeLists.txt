jankbox_library(json jankbox_base nlohmann_json::nlohmann_json)
