jankbox_test(replay LINKS jankbox_replay)
target_compile_definitions(replay_test PRIVATE FORMAT_1_LOG="${CMAKE_CURRENT_SOURCE_DIR}/log/format-1.log")
