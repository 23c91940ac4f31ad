jankbox_library(test_support LINKS jankbox_base GTest::gmock GTest::gtest_main rapidcheck)
set_source_files_properties(source_root.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_DEFINITIONS JANKBOX_SOURCE_ROOT="${PROJECT_SOURCE_DIR}")
