jankbox_library(sqlite LINKS jankbox_base SQLite::SQLite3)
