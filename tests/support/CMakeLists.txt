jankbox_library(test_support LINKS jankbox_base GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(jankbox_test_support PUBLIC JANKBOX_DEFAULT_SHARED="${PROJECT_SOURCE_DIR}/../shared")
