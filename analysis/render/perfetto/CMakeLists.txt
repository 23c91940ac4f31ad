jankbox_library(perfetto jankbox_tracks)
target_include_directories(jankbox_perfetto SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
