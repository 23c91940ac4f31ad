jankbox_library(events jankbox_base)
