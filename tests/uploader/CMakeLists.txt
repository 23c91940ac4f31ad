jankbox_test(uploader LINKS jankbox_uploader)

add_executable(helper_driver helper_driver.cc)
target_link_libraries(helper_driver PRIVATE jankbox_test_windows jankbox_protocol)
target_compile_options(helper_driver PRIVATE -O0)
set_target_properties(helper_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
