# How Convoy's own targets are made. Nothing here touches a parent project's flags.

# The language level, warnings and include root for any of our targets.
function(convoy_set_options target)
  target_compile_features(${target} PRIVATE cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PRIVATE ${convoy_SOURCE_DIR} ${convoy_SOURCE_DIR}/include)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
      $<$<BOOL:${CONVOY_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
  if(WIN32)
    target_compile_definitions(${target} PRIVATE NOGDI NOMINMAX= WIN32_LEAN_AND_MEAN=)
  endif()
  if(MSVC)
    target_compile_options(${target} PRIVATE /utf-8 /bigobj)
  elseif(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills AVX registers with aligned moves, to a stack that it cannot align on Windows.
    target_compile_options(${target} PRIVATE -Wa,-muse-unaligned-vector-move,-mbig-obj)
  endif()
  if(NOT MSVC AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    # There the compiler would fuse any a * b + c, and resized pictures, schedules and augmentation
    # would round otherwise than on x86-64. The kernels ask for fused products by name.
    target_compile_options(${target} PRIVATE -ffp-contract=off)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12[.]")
    # GCC 12 reports an impossible overlap inside std::string's own code.
    target_compile_options(${target} PRIVATE -Wno-restrict)
  endif()
endfunction()

# Makes a program's arguments, variables and file names UTF-8 on Windows.
function(convoy_use_utf8 program)
  if(MINGW)
    target_sources(${program} PRIVATE ${convoy_SOURCE_DIR}/tools/windows/utf8.rc)
    target_include_directories(${program} PRIVATE ${convoy_SOURCE_DIR}/tools/windows)
  elseif(WIN32)
    target_sources(${program} PRIVATE ${convoy_SOURCE_DIR}/tools/windows/utf8.manifest)
  endif()
endfunction()

# A public library, static or shared, known to users as convoy::<export_name>. Its twin
# <target>_internal is static and lets our own programs and tests reach hidden symbols.
function(convoy_add_library target export_name)
  add_library(${target})
  add_library(convoy::${export_name} ALIAS ${target})
  add_library(${target}_internal STATIC EXCLUDE_FROM_ALL)
  set_target_properties(${target} ${target}_internal PROPERTIES LINKER_LANGUAGE CXX)
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${export_name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${convoy_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${target} PRIVATE
      LINKER:--version-script=${convoy_SOURCE_DIR}/tools/cmake/exports.map)
  endif()
endfunction()

# For code that is not hot. Optimising it fully would only slow the build, and the sanitizers' builds
# are several times quicker with none.
function(convoy_optimise_lightly target level)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE $<IF:$<CONFIG:Checked>,-O0,${level}>)
  endif()
endfunction()

# One folder's part of a library. LIBRARIES are linked; HEADERS are needed to compile alone.
function(convoy_add_component target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OF" "SOURCES;LIBRARIES;HEADERS")
  add_library(${target} OBJECT ${arg_SOURCES})
  convoy_set_options(${target})
  target_link_libraries(${target} PRIVATE fmt::fmt ${arg_LIBRARIES} ${arg_HEADERS})
  if(NOT MSVC)
    # A parent project that names no build type should still train at a usable speed.
    target_compile_options(${target} PRIVATE $<$<CONFIG:>:-O2>)
  endif()
  foreach(library ${arg_OF} ${arg_OF}_internal)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${target}>)
  endforeach()
  target_link_libraries(${arg_OF} PRIVATE fmt::fmt ${arg_LIBRARIES})
  target_link_libraries(${arg_OF}_internal PUBLIC fmt::fmt ${arg_LIBRARIES})
endfunction()

# For a target outside convoy::convoy that calls engine/support. The shared library hides those
# functions, so then the target gets a copy.
function(convoy_use_support target)
  if(BUILD_SHARED_LIBS)
    find_package(hwy REQUIRED)
    find_package(utf8proc REQUIRED)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:convoy_support>)
    target_link_libraries(${target} PRIVATE hwy::hwy utf8proc::utf8proc ${CMAKE_DL_LIBS})
  endif()
endfunction()
