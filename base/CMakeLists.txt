jankbox_library(base LINKS Threads::Threads nlohmann_json::nlohmann_json UNITS json)
target_include_directories(jankbox_base SYSTEM PUBLIC $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(format.cc PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(version.cc PROPERTIES COMPILE_DEFINITIONS JANKBOX_VERSION="${PROJECT_VERSION}"
                            SKIP_UNITY_BUILD_INCLUSION ON)
add_subdirectory(crypto)
add_subdirectory(sqlite)
add_subdirectory(static)
