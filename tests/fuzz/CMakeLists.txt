# An object library in every build, so that lint reads it. Only clang can link it into a program.
add_library(pool_fuzz_target OBJECT EXCLUDE_FROM_ALL pool_fuzzer.cc)
target_link_libraries(pool_fuzz_target PUBLIC jankbox_buffer jankbox_test_windows)

if(JANKBOX_SANITIZE MATCHES fuzzer)
  add_executable(pool_fuzzer)
  target_link_libraries(pool_fuzzer PRIVATE pool_fuzz_target)
  target_link_options(pool_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(pool_fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endif()
