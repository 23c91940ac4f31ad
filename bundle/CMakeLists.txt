jankbox_library(bundle LINKS jankbox_config jankbox_crypto jankbox_events LibArchive::LibArchive PkgConfig::zstd)
