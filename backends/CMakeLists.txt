add_subdirectory(loader)
convoy_add_component(convoy_backends OF convoy SOURCES registry.cpp selection.cpp)
# Apart, since a unity build makes one object of each component, and a Predictor needs this alone.
convoy_add_component(convoy_plan OF convoy
  SOURCES plan/inference.cpp plan/padding.cpp plan/plan.cpp)

convoy_optimise_lightly(convoy_plan -O1)
convoy_optimise_lightly(convoy_backends -O1)

add_subdirectory(cpu)
add_subdirectory(cuda)
add_subdirectory(mpi)
add_subdirectory(reference)
