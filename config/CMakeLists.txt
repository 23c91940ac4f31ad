jankbox_library(config LINKS jankbox_base Boost::program_options)
