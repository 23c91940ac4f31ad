jankbox_library(sql jankbox_render)
target_link_libraries(jankbox_sql PRIVATE jankbox_json SQLite::SQLite3)
