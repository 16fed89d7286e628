find_package(hwy 1.0 REQUIRED)

if(CONVOY_WITH_ONEDNN)
  find_package(OneDNN 2.6 REQUIRED)
  set(onednn_sources onednn/convolution.cpp onednn/implementations.cpp onednn/runtime.cpp)
  set(onednn_libraries OneDNN::OneDNN ${CMAKE_DL_LIBS})
else()
  set(onednn_sources onednn/absent.cpp)
endif()

set(bfloat16_sources
  layerwise/bfloat16/convolution.cpp layerwise/bfloat16/gemm.cpp layerwise/bfloat16/multiplier.cpp)

convoy_add_component(convoy_cpu OF convoy
  SOURCES
    backend.cpp
    buffer.cpp
    by_sample.cpp
    fused/layout.cpp
    fused/stage.cpp
    inference_runner.cpp
    layerwise/affine.cpp
    layerwise/arena.cpp
    ${bfloat16_sources}
    layerwise/depthwise.cpp
    layerwise/elementwise.cpp
    layerwise/gemm_convolution.cpp
    layerwise/inference.cpp
    layerwise/linear.cpp
    layerwise/network.cpp
    layerwise/op.cpp
    layerwise/pooling.cpp
    layerwise/simd/kernels.cpp
    layerwise/sliding.cpp
    layerwise/stage_op.cpp
    layerwise/team.cpp
    layerwise/training.cpp
    layerwise/winograd.cpp
    loss.cpp
    optimizer.cpp
    plain_stages.cpp
    processor.cpp
    program.cpp
    random_stages.cpp
    shared_network.cpp
    simd/kernels.cpp
    stage_choice.cpp
    thread_pool.cpp
    ${onednn_sources}
  LIBRARIES hwy::hwy Threads::Threads ${onednn_libraries})

# Highway includes the first two again for each instruction set, and the rest silence warnings.
set_source_files_properties(simd/kernels.cpp layerwise/simd/kernels.cpp ${bfloat16_sources}
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(WIN32)
  # The macros of <windows.h> must not reach the other files.
  set_source_files_properties(onednn/runtime.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
