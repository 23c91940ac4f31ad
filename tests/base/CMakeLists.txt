jankbox_test(base LINKS jankbox_crypto)
