find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_custom_target(unit_tests)
add_custom_target(test_programs)
foreach(folder support synthetic faults fuzz base buffer config events net sdk bundle agent import uploader analysis
               record report replay backend)
  add_subdirectory(${folder})
endforeach()
add_dependencies(test_programs unit_tests helper_driver)
