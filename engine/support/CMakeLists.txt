find_package(hwy 1.0 REQUIRED)
find_package(utf8proc REQUIRED)

# log.cpp is built with the engine instead: it has state, and convoy_use_support copies these.
convoy_add_component(convoy_support OF convoy
  SOURCES
    ../preprocessing.cpp  # The readers and the classifier need these five as well.
    ../random.cpp
    ../resize.cpp
    ../resize_kernels.cpp
    ../splits.cpp
    atomic_file.cpp
    atomic_file_${convoy_system}.cpp
    file_kind.cpp
    limits.cpp
    system_${convoy_system}.cpp
    text.cpp
    unicode.cpp
  LIBRARIES hwy::hwy utf8proc::utf8proc ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Windows>:advapi32>)
convoy_optimise_lightly(convoy_support -O2)

# Highway includes this file again for each instruction set. A fused product would change the pixels.
set_source_files_properties(../resize_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  COMPILE_OPTIONS $<$<NOT:$<BOOL:${MSVC}>>:-ffp-contract=off>)
