jankbox_library(net LINKS jankbox_config jankbox_crypto CURL::libcurl OpenSSL::SSL)
