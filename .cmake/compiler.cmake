set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Each library compiles as one unit, which parses its headers once and takes a fraction of the time.
option(CMAKE_UNITY_BUILD "Compile each library as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  # With paths made relative, every clone of the project shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# Designated initializers leave members at their defaults on purpose, all over the tree.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_compile_definitions(_FILE_OFFSET_BITS=64)
add_link_options(-Wl,--gc-sections -Wl,--as-needed)

if(JANKBOX_SANITIZE)
  add_compile_options(-O0 -g1 -fsanitize=${JANKBOX_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${JANKBOX_SANITIZE})
endif()
if(JANKBOX_SANITIZE MATCHES fuzzer)
  # Tracing every comparison, and every library function that is not inlined, leaves little time to fuzz.
  add_compile_options(-O1 -fno-sanitize-coverage=trace-cmp)
  add_link_options(-fuse-ld=lld)
endif()
