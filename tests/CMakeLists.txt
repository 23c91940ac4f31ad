find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)
add_custom_target(test_programs)
jankbox_add_folders(support base buffer config events sdk bundle agent uploader analysis backend fuzz e2e)
add_dependencies(test_programs unit_tests helper_driver)
