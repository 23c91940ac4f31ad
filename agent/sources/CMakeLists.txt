jankbox_library(sources jankbox_events jankbox_buffer PkgConfig::traceevent)
