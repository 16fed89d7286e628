# The manual's examples, linked as a user's would be.
if(NOT CONVOY_BUILD_DATA)
  return()
endif()
convoy_add_test(docs_test SOURCES examples_test.cpp)
foreach(name callbacks embeddings photographs quick_start residual signals)
  add_executable(docs_${name} ${PROJECT_SOURCE_DIR}/docs/examples/${name}.cpp)
  convoy_set_options(docs_${name})
  set_target_properties(docs_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(docs_${name} PRIVATE convoy::data)
  add_dependencies(docs_test docs_${name})
endforeach()
target_compile_definitions(docs_test PRIVATE
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}" EXAMPLES_FOLDER="${PROJECT_BINARY_DIR}/tests")
