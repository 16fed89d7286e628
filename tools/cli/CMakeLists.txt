find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

add_library(convoy_tools STATIC
  commands/bench.cpp
  commands/distributed.cpp
  commands/doctor.cpp
  commands/epoch_loop.cpp
  commands/evaluate.cpp
  commands/model_file.cpp
  commands/predict.cpp
  commands/pretrained.cpp
  commands/run_ending.cpp
  commands/run_record.cpp
  commands/train.cpp
  commands/transfer.cpp
  console_${convoy_system}.cpp
  data_source.cpp
  device_text.cpp
  flags.cpp
  output_file.cpp
  process.cpp
  progress.cpp
  report/chart.cpp
  report/confusion.cpp
  report/coverage.cpp
  report/page.cpp
  report/pictures.cpp
  report/wrong_labels.cpp
  text.cpp)
convoy_set_options(convoy_tools)
target_link_libraries(convoy_tools
  PUBLIC convoy_classifier
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PNG::PNG)
convoy_optimise_lightly(convoy_tools -Og)
# Building the libraries also builds the probe helper and the MPI plugin, which the programs load.
add_dependencies(convoy_tools convoy_data)

add_executable(mnist_train mnist_train.cpp)
add_executable(convoy_program convoy.cpp)
set_target_properties(convoy_program PROPERTIES OUTPUT_NAME convoy)
foreach(program mnist_train convoy_program)
  convoy_set_options(${program})
  convoy_use_utf8(${program})
  target_link_libraries(${program} PRIVATE convoy_tools)
endforeach()
# No shell expands *.jpg there; the C library does when linked with these.
if(MINGW)
  target_link_libraries(convoy_program PRIVATE -l:CRT_glob.o)
elseif(MSVC)
  target_link_options(convoy_program PRIVATE setargv.obj)
endif()
