find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)

# A unity build makes one object of each component. This one names no Model, so a program that only
# has a Predictor links neither the GPU's backend nor the loader.
convoy_add_component(convoy_serving OF convoy
  SOURCES
    io/model_format.cpp
    io/preprocessing_json.cpp
    io/safetensors.cpp
    serving/per_thread.cpp
    serving/predictor.cpp
    weights.cpp
  LIBRARIES ZLIB::ZLIB
  HEADERS nlohmann_json::nlohmann_json)
convoy_optimise_lightly(convoy_serving -O1)

convoy_add_component(convoy_models OF convoy
  SOURCES
    batches.cpp
    classifier/classes.cpp
    classifier/scores.cpp
    embedding.cpp
    io/checkpoint.cpp
    io/model_files.cpp
    io/onnx.cpp
    io/onnx_writer.cpp
    io/run_format.cpp
    io/weights_file.cpp
    job.cpp
    memory.cpp
    model.cpp
    networks/networks.cpp
    ranks.cpp
    serving/from_model.cpp
  LIBRARIES ZLIB::ZLIB
  HEADERS nlohmann_json::nlohmann_json)
target_include_directories(convoy_models SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
convoy_optimise_lightly(convoy_models -O1)

target_compile_definitions(convoy_models PRIVATE
  CONVOY_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}"
  CONVOY_MPI_BUILT_IN="${PROJECT_BINARY_DIR}/lib"
  CONVOY_MPI_INSTALLED_IN="${CMAKE_INSTALL_FULL_LIBDIR}")
