jankbox_library(events LINKS jankbox_base)
