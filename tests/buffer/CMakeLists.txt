add_library(jankbox_test_pool STATIC audit.cc cpus.cc tripwire.cc)
target_link_libraries(jankbox_test_pool PUBLIC jankbox_buffer)

jankbox_test(buffer jankbox_test_pool)
