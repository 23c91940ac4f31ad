add_library(jankbox_test_pool STATIC audit.cc cpus.cc page_fault_hook.cc)
target_link_libraries(jankbox_test_pool PUBLIC jankbox_buffer)

jankbox_test(buffer LINKS jankbox_test_pool)

# Apart from buffer_test, because its writers must be optimized to spend their time inside the pool.
add_executable(pool_stress pool_stress.cc)
target_link_libraries(pool_stress PRIVATE jankbox_test_pool jankbox_test_support)
set_target_properties(pool_stress PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_dependencies(test_programs pool_stress)
add_test(NAME pool_stress COMMAND pool_stress)
set_tests_properties(pool_stress PROPERTIES LABELS slow TIMEOUT 900)
