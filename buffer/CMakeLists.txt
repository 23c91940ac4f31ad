jankbox_library(buffer LINKS jankbox_base)
