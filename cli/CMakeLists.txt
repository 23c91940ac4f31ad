file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(jankbox_cli ${sources})
set_target_properties(jankbox_cli PROPERTIES OUTPUT_NAME jankbox)
target_link_libraries(jankbox_cli PRIVATE jankbox_config jankbox_events nlohmann_json::nlohmann_json
                      $<TARGET_NAME_IF_EXISTS:jankbox_analysis> $<TARGET_NAME_IF_EXISTS:jankbox_render>
                      $<TARGET_NAME_IF_EXISTS:jankbox_uploader>)
