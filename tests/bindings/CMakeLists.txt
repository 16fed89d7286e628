if(NOT TARGET convoy_c)
  return()
endif()
find_package(nlohmann_json REQUIRED)
convoy_add_test(c_api_test SOURCES c_api_test.cpp
  LIBRARIES convoy::c convoy_data_internal nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(c_api_test PRIVATE C_LIBRARY="$<TARGET_FILE:convoy_c>")

# The header must be C, which the compiler of C++ can check.
if(NOT MSVC)
  add_test(NAME CApi.TheHeaderIsC99
    COMMAND ${CMAKE_CXX_COMPILER} -x c -std=c99 -Wall -Wextra -Wpedantic -Wstrict-prototypes -Werror
      -fsyntax-only -include ${PROJECT_SOURCE_DIR}/include/convoy/c_api.h /dev/null)
endif()

# Python cannot load a library that was built with a sanitizer.
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize")
  foreach(name against_keras emulated_gpu files layers training)
    add_test(NAME Python.${name}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run ${CMAKE_CURRENT_SOURCE_DIR}/python/test_${name}.py)
    set_tests_properties(Python.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT
      "CONVOY_C_LIBRARY=$<TARGET_FILE:convoy_c>;CONVOY_EMULATOR=${PROJECT_BINARY_DIR}/emulator")
  endforeach()
endif()

# The manual's C example. The compiler of C++ builds it too, so that it gets the sanitizers' flags.
if(NOT MSVC)
  set(example ${PROJECT_SOURCE_DIR}/examples/deploy/bars.c)
  set_source_files_properties(${example} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc;-std=c99")
  add_executable(c_example ${example})
  set_target_properties(c_example PROPERTIES UNITY_BUILD OFF
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(c_example PRIVATE convoy::c)
  add_test(NAME CApi.TheExampleTrainsAndPredicts COMMAND c_example)
endif()
