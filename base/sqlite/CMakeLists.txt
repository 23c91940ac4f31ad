jankbox_library(sqlite jankbox_base SQLite::SQLite3)
