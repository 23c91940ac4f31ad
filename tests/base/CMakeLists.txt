jankbox_test(base jankbox_crypto)
