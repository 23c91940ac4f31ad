jankbox_library(crypto jankbox_base OpenSSL::Crypto)
