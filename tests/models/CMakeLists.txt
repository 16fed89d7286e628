convoy_add_test(models_test SOURCES batch_norm_test.cpp fit_options_test.cpp fit_test.cpp
  kernel_options_test.cpp manners_test.cpp model_test.cpp outputs_test.cpp resources_test.cpp)

find_package(nlohmann_json REQUIRED)
convoy_add_test(files_test SOURCES io/checkpoint_test.cpp io/files_test.cpp io/onnx_test.cpp
    io/preprocessing_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
target_include_directories(files_test SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
set_target_properties(files_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_definitions(files_test PRIVATE
  VERSION_1_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/version-1"
  VERSION_2_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/version-2")
if(CONVOY_BUILD_TOOLS)
  target_sources(files_test PRIVATE io/kill_test.cpp)
  target_compile_definitions(files_test PRIVATE MNIST_TRAIN="$<TARGET_FILE:mnist_train>")
  add_dependencies(files_test mnist_train)
endif()

# A host program with its own spdlog and OpenMP, linked as a user's would be. ThreadSanitizer
# cannot see the OpenMP runtime's synchronisation.
find_package(OpenMP QUIET COMPONENTS CXX)
find_package(spdlog REQUIRED)
if(OpenMP_CXX_FOUND AND NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  convoy_add_test(host_test SOURCES host_test.cpp LIBRARIES convoy OpenMP::OpenMP_CXX spdlog::spdlog)
endif()

# The readers alone, since the backends are slow to build under the sanitizers.
find_package(ZLIB REQUIRED)
set(readers io/model_format io/onnx io/onnx_writer io/preprocessing_json io/run_format
  io/safetensors io/weights_file weights)
list(TRANSFORM readers REPLACE ".+" "${PROJECT_SOURCE_DIR}/models/\\0.cpp")
convoy_add_fuzzer(model SOURCES ${readers} io/model_fuzzer.cpp
  LIBRARIES convoy_engine convoy_support fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)

convoy_add_test(classifier_test
  SOURCES classifier/prediction_test.cpp classifier/training_test.cpp
  LIBRARIES convoy_classifier)

find_package(JPEG REQUIRED)
find_package(WebP REQUIRED)
convoy_add_test(transfer_test
  SOURCES classifier/linear_head_test.cpp classifier/transfer_test.cpp stream_test.cpp
    ../data/writers.cpp
  LIBRARIES convoy_data_internal JPEG::JPEG WebP::webp ZLIB::ZLIB)

convoy_add_test(pretrained_test
  SOURCES networks/blocks_test.cpp networks/pretrained_test.cpp
    ../data/download/hub_test.cpp ../data/download/loopback_server.cpp
  LIBRARIES convoy_data_internal emulator_control)

convoy_add_test(serving_test SOURCES serving/bytes_test.cpp serving/predictor_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json)
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize=")
  convoy_add_test(serving_memory_test SOURCES serving/memory_test.cpp)
endif()
convoy_add_test(frames_test SOURCES serving/frames_test.cpp ../data/writers.cpp
  LIBRARIES convoy_classifier JPEG::JPEG nlohmann_json::nlohmann_json WebP::webp ZLIB::ZLIB)
if(CONVOY_BUILD_TOOLS)
  add_dependencies(frames_test convoy_program)
  target_compile_definitions(frames_test PRIVATE CONVOY_PROGRAM="$<TARGET_FILE:convoy_program>"
    VERSION_1_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/version-1")
endif()
