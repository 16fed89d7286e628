# These fetch weights, so they are part of convoy::data.
find_package(nlohmann_json REQUIRED)

convoy_add_component(convoy_pretrained OF convoy_data
  SOURCES blocks.cpp config.cpp pretrained.cpp tables.cpp timm_file.cpp
  HEADERS nlohmann_json::nlohmann_json)
convoy_optimise_lightly(convoy_pretrained -O1)
if(BUILD_SHARED_LIBS)
  # The shared convoy::convoy hides its reader, so convoy::data gets a copy. Its internal twin must
  # not, since that is linked with convoy_internal.
  add_library(convoy_safetensors OBJECT ${convoy_SOURCE_DIR}/models/io/safetensors.cpp)
  convoy_set_options(convoy_safetensors)
  convoy_optimise_lightly(convoy_safetensors -O1)
  target_link_libraries(convoy_safetensors PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  target_sources(convoy_data PRIVATE $<TARGET_OBJECTS:convoy_safetensors>)
endif()
