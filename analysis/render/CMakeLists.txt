jankbox_library(render jankbox_analysis)
target_link_libraries(jankbox_render PRIVATE nlohmann_json::nlohmann_json)
jankbox_add_folders(tracks html perfetto export)
