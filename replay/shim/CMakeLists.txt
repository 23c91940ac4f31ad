# The shim needs only libc, and is always optimized and never instrumented: it runs inside other people's programs.
# This folder also builds by itself, for another architecture; see docs/guides/replay.md.
cmake_minimum_required(VERSION 3.25)
project(jankbox_shim LANGUAGES CXX)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(jankbox_shim MODULE ${sources})
set_target_properties(jankbox_shim PROPERTIES OUTPUT_NAME jankbox-replay CXX_STANDARD 20 CXX_VISIBILITY_PRESET hidden
                      VISIBILITY_INLINES_HIDDEN ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(jankbox_shim PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
# valgrind 3.19 cannot read Clang's DWARF 5, and its complaints would count as the replayed program's output.
target_compile_options(jankbox_shim PRIVATE -O2 -gdwarf-4 -g1 -fno-sanitize=all -U_FORTIFY_SOURCE -fno-exceptions
                       -fno-rtti -fasynchronous-unwind-tables -ftls-model=initial-exec)
target_link_options(jankbox_shim PRIVATE -fno-sanitize=all -nodefaultlibs -Wl,-z,defs -Wl,-z,now -Wl,-z,nodelete
                    -Wl,-Bsymbolic-functions)
target_link_libraries(jankbox_shim PRIVATE c gcc)
