find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)
jankbox_add_folders(support base buffer config events sdk bundle agent uploader analysis backend e2e)
