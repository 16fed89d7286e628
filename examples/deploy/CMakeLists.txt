# Programs that ship a model. Copy this folder anywhere, then
#   cmake -B build -DCMAKE_PREFIX_PATH=WHERE_CONVOY_IS_INSTALLED
# Add -DMODEL=FILE to embed a model of your own.
cmake_minimum_required(VERSION 3.22)
project(deploy LANGUAGES C CXX)

find_package(convoy 0.1 REQUIRED)
find_package(Threads REQUIRED)
set(MODEL "" CACHE FILEPATH "The model to embed; without one, learn makes it")

add_executable(learn learn.cpp)
target_link_libraries(learn PRIVATE convoy::convoy)
if(NOT MODEL)
  set(MODEL ${PROJECT_BINARY_DIR}/bars.safetensors)
  add_custom_command(OUTPUT ${MODEL} COMMAND learn bars.state ${MODEL} DEPENDS learn VERBATIM)
endif()

add_custom_command(OUTPUT model.cpp
  COMMAND ${CMAKE_COMMAND} -DFILE=${MODEL} -P ${PROJECT_SOURCE_DIR}/embed.cmake
  DEPENDS ${MODEL} embed.cmake VERBATIM)
add_executable(classify classify.cpp model.cpp)
target_link_libraries(classify PRIVATE convoy::convoy Threads::Threads)

# A project in C alone asks for `COMPONENTS c`, and then needs no other package.
add_executable(bars bars.c)
target_link_libraries(bars PRIVATE convoy::c)
