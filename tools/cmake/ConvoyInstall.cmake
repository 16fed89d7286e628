# The installed package and the CPack archive. Included last, when every target exists.

option(CONVOY_INSTALL "Let `cmake --install` install Convoy" ${PROJECT_IS_TOP_LEVEL})

# The headers alone: a backend library links nothing of Convoy's.
add_library(convoy_backend_api INTERFACE)
add_library(convoy::backend ALIAS convoy_backend_api)
set_target_properties(convoy_backend_api PROPERTIES EXPORT_NAME backend)
target_compile_features(convoy_backend_api INTERFACE cxx_std_20)
target_include_directories(convoy_backend_api INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# What tools/run.sh builds.
set(installed_programs "")
add_custom_target(convoy_programs)
foreach(program mnist_train convoy_program convoy-probe)
  if(TARGET ${program})
    add_dependencies(convoy_programs ${program})
    list(APPEND installed_programs ${program})
  endif()
endforeach()
if(TARGET convoy-conformance)
  list(APPEND installed_programs convoy-conformance convoy-first-difference convoy-gpu-survey)
endif()

if(NOT CONVOY_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
include(ConvoyPkgConfig)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/convoy)
# Where the archive keeps the libraries that it carries.
set(bundle_dir ${CMAKE_INSTALL_LIBDIR}/convoy)

# Lets a program or shared library, installed in `folder`, find its libraries wherever it is moved.
function(convoy_make_relocatable target folder)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
  endif()
  set(paths ${CMAKE_INSTALL_RPATH})
  foreach(place ${bundle_dir} ${CMAKE_INSTALL_LIBDIR} lib)
    cmake_path(ABSOLUTE_PATH place BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
    cmake_path(RELATIVE_PATH place BASE_DIRECTORY ${folder})
    list(APPEND paths "$ORIGIN/${place}")
  endforeach()
  list(REMOVE_DUPLICATES paths)
  # The build folder has the same layout. A path that CMake had to rewrite on installing would be
  # padded with empty entries, and each of those searches the working directory.
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "${paths}"
    INSTALL_RPATH_USE_LINK_PATH ON
    BUILD_WITH_INSTALL_RPATH ${PROJECT_IS_TOP_LEVEL})
  # Unlike RUNPATH, RPATH also serves the libraries' own libraries.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

# Installs a library, and sets <target>_packages to those that its users must find as well.
function(convoy_install_library target)
  install(TARGETS ${target} EXPORT ${target}-targets)
  install(EXPORT ${target}-targets NAMESPACE convoy:: DESTINATION ${package_dir})
  add_dependencies(convoy_installed ${target})
  if(BUILD_SHARED_LIBS)
    convoy_make_relocatable(${target} ${CMAKE_INSTALL_FULL_LIBDIR})
  endif()
  # An imported target's namespace is its package's name.
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  string(REGEX MATCHALL "[A-Za-z0-9_]+::[A-Za-z]" packages "${links}")
  list(TRANSFORM packages REPLACE "::.$" "")
  list(REMOVE_DUPLICATES packages)
  list(REMOVE_ITEM packages convoy)
  set(${target}_packages "${packages}" PARENT_SCOPE)
endfunction()

# Everything that `cmake --install` needs.
add_custom_target(convoy_installed)

install(DIRECTORY include/convoy TYPE INCLUDE)
install(TARGETS convoy_backend_api EXPORT convoy-targets)
convoy_install_library(convoy)
convoy_install_pkg_config(convoy convoy "${PROJECT_DESCRIPTION}")
if(TARGET convoy_data)
  convoy_install_library(convoy_data)
  convoy_install_pkg_config(convoy_data convoy-data "Convoy's readers and downloads" convoy)
endif()

if(TARGET convoy_c)
  # In a file of its own, since its users need none of the C++ libraries' packages.
  install(TARGETS convoy_c EXPORT convoy_c-targets)
  install(EXPORT convoy_c-targets NAMESPACE convoy:: DESTINATION ${package_dir})
  convoy_install_pkg_config(convoy_c convoy-c "Convoy's C API")
  convoy_make_relocatable(convoy_c ${CMAKE_INSTALL_FULL_LIBDIR})
  add_dependencies(convoy_installed convoy_c)
endif()

if(TARGET convoy-mpi)
  install(TARGETS convoy-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
  set_target_properties(convoy-mpi PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endif()

foreach(program IN LISTS installed_programs)
  if(program STREQUAL convoy-probe)
    install(TARGETS ${program} EXPORT convoy-targets)
  else()
    install(TARGETS ${program})
  endif()
  convoy_make_relocatable(${program} ${CMAKE_INSTALL_FULL_BINDIR})
  add_dependencies(convoy_installed ${program})
endforeach()

configure_file(tools/cmake/convoy-config.cmake.in package/convoy-config.cmake @ONLY)
# A program written against one release keeps working in every later one.
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/convoy-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/package/convoy-config.cmake
  ${PROJECT_BINARY_DIR}/package/convoy-config-version.cmake
  tools/cmake/ConvoyProbe.cmake
  tools/cmake/FindOneDNN.cmake
  tools/cmake/Findutf8proc.cmake
  tools/cmake/FindWebP.cmake
  DESTINATION ${package_dir})

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/convoy)
install(FILES LICENSE README.md DESTINATION ${doc_dir} OPTIONAL)
install(DIRECTORY docs DESTINATION ${doc_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME
    convoy-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_VERBATIM_VARIABLES ON)
  set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/tools/cmake/BundleLibraries.cmake)
  set(CPACK_CONVOY_BIN_DIR ${CMAKE_INSTALL_BINDIR})
  set(CPACK_CONVOY_LIB_DIR ${CMAKE_INSTALL_LIBDIR})
  set(CPACK_CONVOY_BUNDLE_DIR ${bundle_dir})
  set(CPACK_CONVOY_LICENCE_DIR ${doc_dir}/licences)
  include(CPack)
endif()
