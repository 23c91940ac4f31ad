# Adds every .cc file in and below the current folder that matches `pattern` to `target`.
# They compile as one unit, except that each further argument makes a unit of the subfolders or
# files that it matches. Small units rebuild sooner, and large ones parse their headers fewer times.
function(jankbox_add_sources target pattern)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${pattern})
  list(FILTER sources EXCLUDE REGEX "^main\\.cc$")
  # A subfolder with a CMakeLists.txt of its own is another target's.
  file(GLOB others RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(other IN LISTS others)
    cmake_path(GET other PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP all)
  foreach(unit IN LISTS ARGN)
    set(members ${sources})
    list(FILTER members INCLUDE REGEX "^(${unit})(/|\\.cc$)")
    string(MAKE_C_IDENTIFIER ${unit} group)
    set_source_files_properties(${members} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# jankbox_library(NAME [LINKS LIBRARY...] [UNITS PATTERN...])
# The static library jankbox_NAME, from the current folder and its subfolders.
function(jankbox_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS;UNITS")
  add_library(jankbox_${name} STATIC)
  jankbox_add_sources(jankbox_${name} *.cc ${arg_UNITS})
  target_include_directories(jankbox_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(jankbox_${name} PUBLIC ${arg_LINKS})
endfunction()

# jankbox_test(NAME [LINKS LIBRARY...] [UNITS PATTERN...])
# The GoogleTest program NAME_test, from every *_test.cc file in the current folder and its subfolders.
function(jankbox_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINKS;UNITS")
  add_executable(${name}_test)
  jankbox_add_sources(${name}_test *_test.cc ${arg_UNITS})
  target_link_libraries(${name}_test PRIVATE jankbox_test_support ${arg_LINKS})
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(unit_tests ${name}_test)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES TIMEOUT 300 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()
