add_library(sdk_c99 OBJECT from_c99.c)
target_link_libraries(sdk_c99 PRIVATE jankbox)
set_target_properties(sdk_c99 PROPERTIES C_EXTENSIONS OFF)
target_compile_options(sdk_c99 PRIVATE -pedantic-errors)

jankbox_test(sdk LINKS jankbox sdk_c99)
