jankbox_library(crypto LINKS jankbox_base OpenSSL::Crypto)
