find_package(ZLIB REQUIRED)
jankbox_library(import LINKS jankbox_bundle ZLIB::ZLIB)
