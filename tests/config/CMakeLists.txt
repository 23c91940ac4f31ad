jankbox_test(config LINKS jankbox_config)
