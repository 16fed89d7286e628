find_package(OneDNN 2.6 REQUIRED)
find_package(hwy 1.0 REQUIRED)

convoy_add_component(convoy_cpu OF convoy
  SOURCES
    backend.cpp
    batch_norm.cpp
    dense.cpp
    depthwise.cpp
    executor.cpp
    folding.cpp
    fused/layout.cpp
    fused/stage.cpp
    loss.cpp
    memory.cpp
    onednn/convolution.cpp
    onednn/implementations.cpp
    onednn/runtime.cpp
    optimizer.cpp
    pipeline.cpp
    plain_stages.cpp
    program.cpp
    random_stages.cpp
    shared_network.cpp
    simd/kernels.cpp
    stage_choice.cpp
    thread_pool.cpp
    tiled/layout.cpp
    tiled/stage.cpp
    worker.cpp
  LIBRARIES OneDNN::OneDNN hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})

# Highway includes this file again for each instruction set.
set_source_files_properties(simd/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(WIN32)
  # The macros of <windows.h> must not reach the other files.
  set_source_files_properties(onednn/runtime.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
