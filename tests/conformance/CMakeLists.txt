find_package(nlohmann_json REQUIRED)

# The networks and comparisons, which a backend's own tests use too.
add_library(conformance_cases STATIC cases.cpp compare.cpp further_cases.cpp)
convoy_set_options(conformance_cases)
target_link_libraries(conformance_cases PUBLIC test_support)
target_compile_options(conformance_cases PRIVATE -O0)

convoy_add_test(convoy-conformance
  SOURCES fast_math_test.cpp files_test.cpp fused_kernels_test.cpp gradients_test.cpp keras_steps_test.cpp
    keras_trace_test.cpp main.cpp program_test.cpp
  LIBRARIES conformance_cases convoy_data_internal nlohmann_json::nlohmann_json
  FILTER -Conformance/AgainstReference.*)
# In one process, so that all targets share the reference's answers.
add_test(NAME Conformance/AgainstReference
  COMMAND convoy-conformance --gtest_filter=Conformance/AgainstReference.*)
set_tests_properties(Conformance/AgainstReference PROPERTIES
  TIMEOUT 900 FAIL_REGULAR_EXPRESSION "Running 0 tests")
set_target_properties(convoy-conformance PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Compiled in, so that the installed suite needs no file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS keras_steps.json)
file(READ keras_steps.json recorded)
file(CONFIGURE OUTPUT recorded/keras_steps.h @ONLY
  CONTENT "#pragma once\ninline constexpr char keras_steps[] = R\"json(@recorded@)json\";\n")
target_include_directories(convoy-conformance SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/recorded)

# The fused kernels again, on the instruction sets that this processor has but would not choose.
set(other_instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND other_instruction_sets ssse3)
  if(EXISTS /proc/cpuinfo)
    file(STRINGS /proc/cpuinfo has_wider REGEX "^flags.* avx512f " LIMIT_COUNT 1)
    if(has_wider)
      list(APPEND other_instruction_sets avx2)
    endif()
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(other_instruction_sets "")  # NEON is the baseline.
endif()
foreach(name IN LISTS other_instruction_sets)
  add_test(NAME Conformance.${name}
    COMMAND convoy-conformance --device cpu --gtest_filter=*/cpu_3_threads)
  set_tests_properties(Conformance.${name} PROPERTIES ENVIRONMENT CONVOY_SIMD=${name})
endforeach()

# With a tiny cache, small cases are cut into bands and shared between threads as large ones are.
foreach(kibibytes 1 16)
  add_test(NAME Conformance.cache_of_${kibibytes}_KiB
    COMMAND convoy-conformance --device cpu --gtest_filter=*/cpu_3_threads:*FastMath*:-*FusedKernels*)
  set_tests_properties(Conformance.cache_of_${kibibytes}_KiB PROPERTIES
    ENVIRONMENT CONVOY_L2_KIB=${kibibytes})
endforeach()

# Naming AVX-512 rules out AMX, so this tests the other bfloat16 kernel.
if(has_wider)
  add_test(NAME Conformance.bfloat16_without_amx
    COMMAND convoy-conformance --device cpu --gtest_filter=*FastMath*)
  set_tests_properties(Conformance.bfloat16_without_amx PROPERTIES ENVIRONMENT CONVOY_SIMD=avx512)
endif()
