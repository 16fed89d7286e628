# The example backend, and one from a later release.
add_library(plain_backend MODULE ${PROJECT_SOURCE_DIR}/examples/backend/plain.cpp)
add_library(future_backend MODULE future_backend.cpp)
foreach(module plain_backend future_backend)
  convoy_set_options(${module})
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

convoy_add_test(backends_test
  SOURCES cpu_test.cpp plan/plan_test.cpp plugin_test.cpp reference_test.cpp selection_test.cpp
  LIBRARIES conformance_cases)
add_dependencies(backends_test plain_backend future_backend)
target_compile_definitions(backends_test PRIVATE
  PLAIN_BACKEND="$<TARGET_FILE:plain_backend>"
  FUTURE_BACKEND="$<TARGET_FILE:future_backend>"
  NOT_A_BACKEND="$<TARGET_FILE:fmt::fmt>")
if(CONVOY_WITH_ONEDNN)
  target_sources(backends_test PRIVATE onednn_test.cpp)
  # oneDNN has other kernels for older processors, and reads this limit once in a process.
  foreach(instructions AVX2 AVX SSE41)
    add_test(NAME OneDnnSweep.${instructions} COMMAND backends_test --gtest_filter=OneDnnSweep.*)
    set_tests_properties(OneDnnSweep.${instructions} PROPERTIES
      ENVIRONMENT ONEDNN_MAX_CPU_ISA=${instructions})
  endforeach()
endif()
add_subdirectory(loader)
add_subdirectory(mpi)
