# pip shows a build's output only if it fails, and CMake stops at the first library that it lacks.
# So this runs first, and names them all.
if(CMAKE_HOST_UNIX)
  execute_process(
    COMMAND bash -c [[source "$0" && advise_on_packages]] ${CMAKE_CURRENT_LIST_DIR}/../../tools/scripts/setup.sh
    OUTPUT_VARIABLE advice OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(advice)
    message(WARNING " ${advice}")  # The space keeps CMake from wrapping the command.
  endif()
endif()
