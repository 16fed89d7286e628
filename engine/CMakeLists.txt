find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)

add_subdirectory(support)
convoy_add_component(convoy_engine OF convoy
  SOURCES
    architecture.cpp
    architecture_json.cpp
    checked_data.cpp
    distributed/communicator.cpp
    distributed/data_parallel.cpp
    frame_reader.cpp
    layer_definition.cpp
    layers/activations.cpp
    layers/augmentation.cpp
    layers/batch_norm.cpp
    layers/conv2d.cpp
    layers/dense.cpp
    layers/depthwise_conv2d.cpp
    layers/dropout.cpp
    layers/flatten.cpp
    layers/merge.cpp
    layers/pooling.cpp
    layers/rescaling.cpp
    layers/zero_padding2d.cpp
    losses.cpp
    network.cpp
    operations.cpp
    optimizers.cpp
    outputs.cpp
    penalties.cpp
    sample_stream.cpp
    schedules.cpp
    statistics.cpp
    support/log.cpp
    trainer.cpp
    training_settings.cpp
    validation_split.cpp
    version.cpp
  LIBRARIES Threads::Threads
  HEADERS nlohmann_json::nlohmann_json)

# spdlog is compiled in under another namespace, so a host's own copy can never clash with it.
target_include_directories(convoy_engine SYSTEM PRIVATE
  $<TARGET_PROPERTY:spdlog::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(convoy_engine PRIVATE
  spdlog=convoy_spdlog SPDLOG_FMT_EXTERNAL=1 SPDLOG_DISABLE_DEFAULT_LOGGER
  CONVOY_VERSION="${PROJECT_VERSION}")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^13[.]")
  # GCC 13 reports an impossible overflow where spdlog grows one of fmt 9's buffers.
  target_compile_options(convoy_engine PRIVATE -Wno-array-bounds)
endif()
convoy_optimise_lightly(convoy_engine -O2)
