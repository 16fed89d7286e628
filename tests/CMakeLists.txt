# On Windows, tests/windows/ drives the programs, with these for a GPU.
if(WIN32)
  add_subdirectory(emulator)
  return()
endif()

find_package(GTest REQUIRED)
include(GoogleTest)

# One test program. It links the libraries' internal twins, so it may include any header.
# ctest runs each test, or each that passes the GoogleTest FILTER, in a process of its own.
function(convoy_add_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FILTER" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  convoy_set_options(${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} test_support GTest::gmock_main)
  target_compile_definitions(${target} PRIVATE CONVOY_WITH_ONEDNN=$<BOOL:${CONVOY_WITH_ONEDNN}>)
  if(NOT MSVC)
    # Optimising test code costs more time in the compiler than it saves.
    target_compile_options(${target} PRIVATE -O0)
  endif()
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    TEST_FILTER "${arg_FILTER}" PROPERTIES TIMEOUT 300 ENVIRONMENT CONVOY_OFFLINE=1)
endfunction()

# A libFuzzer target, NAME_fuzzer, in the fuzz preset alone. tools/fuzz.sh runs each.
add_custom_target(fuzzers)
function(convoy_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(${name}_fuzzer ${arg_SOURCES})
    convoy_set_options(${name}_fuzzer)
    target_link_libraries(${name}_fuzzer PRIVATE ${arg_LIBRARIES} -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name}_fuzzer)
  endif()
endfunction()

# Each folder here mirrors one in the tree.
file(GLOB test_folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(folder IN LISTS test_folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
