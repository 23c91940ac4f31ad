jankbox_library(synthetic_fleet LINKS jankbox_backend jankbox_test_windows)

add_executable(synthetic-fleet main.cc)
target_link_libraries(synthetic-fleet PRIVATE jankbox_synthetic_fleet)
set_target_properties(synthetic-fleet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(test_programs synthetic-fleet)
