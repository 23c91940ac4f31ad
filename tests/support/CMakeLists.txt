jankbox_library(test_support jankbox_base GTest::gmock GTest::gtest_main rapidcheck)
