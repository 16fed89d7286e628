# convoy::c: one shared library with all of Convoy inside, made of the objects that the C++
# libraries are made of.
find_package(nlohmann_json REQUIRED)

add_library(convoy_c SHARED boundary.cpp model.cpp predictor.cpp reports.cpp settings.cpp)
add_library(convoy::c ALIAS convoy_c)
convoy_set_options(convoy_c)
convoy_optimise_lightly(convoy_c -O1)
target_compile_definitions(convoy_c PRIVATE CONVOY_BUILDING_C_API CONVOY_VERSION="${PROJECT_VERSION}")
target_include_directories(convoy_c PUBLIC
  $<BUILD_INTERFACE:${convoy_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(convoy_c PROPERTIES EXPORT_NAME c)
add_dependencies(convoy_c convoy-probe)

if(CONVOY_BUILD_DATA)
  target_sources(convoy_c PRIVATE data.cpp train.cpp $<TARGET_OBJECTS:convoy_classifier>)
  target_link_libraries(convoy_c PRIVATE $<BUILD_INTERFACE:convoy_data_internal>)
endif()
target_link_libraries(convoy_c PRIVATE $<BUILD_INTERFACE:convoy_internal>
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(WIN32)
  set_target_properties(convoy_c PROPERTIES PREFIX "")
elseif(NOT SKBUILD)  # A wheel cannot hold the links that a version needs.
  # Structs carry their size, so a later release serves a program that was built for this one.
  set_target_properties(convoy_c PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
if(MINGW)  # tools/windows_zip makes the import library from this list.
  target_link_options(convoy_c PRIVATE LINKER:--output-def,${PROJECT_BINARY_DIR}/convoy_c.def)
elseif(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(convoy_c PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
