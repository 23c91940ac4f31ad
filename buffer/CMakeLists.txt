jankbox_library(buffer jankbox_base)
