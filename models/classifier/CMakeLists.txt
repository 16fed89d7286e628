# What `convoy train`, `evaluate` and `predict` do, for any front end in this tree. It is not
# installed. The public parts are built into the libraries: classes.cpp and scores.cpp, which need
# no reader, into convoy::convoy, and transfer/ into convoy::data.
find_package(nlohmann_json REQUIRED)

add_library(convoy_classifier STATIC EXCLUDE_FROM_ALL
  network_choice.cpp
  prediction.cpp
  preprocessing.cpp
  recipe.cpp
  run_files.cpp
  training.cpp)
convoy_set_options(convoy_classifier)
# The internal twin, since it and its front ends call functions that the shared libraries hide.
target_link_libraries(convoy_classifier PUBLIC convoy_data_internal PRIVATE nlohmann_json::nlohmann_json)
convoy_optimise_lightly(convoy_classifier -O1)
