jankbox_test(config jankbox_config)
target_compile_definitions(config_test PRIVATE SHIPPED_SETTINGS="${PROJECT_SOURCE_DIR}/config/jankbox.conf")
