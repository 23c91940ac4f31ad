jankbox_test(config LINKS jankbox_config)
target_compile_definitions(config_test PRIVATE SHIPPED_SETTINGS="${PROJECT_SOURCE_DIR}/config/jankbox.conf")
