# The pkg-config files, for projects that do not use CMake.

# Appends to `flags` what a linker needs for these libraries and all that they link.
function(convoy_append_link_flags)
  foreach(item IN LISTS ARGN)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" item "${item}")
    # An imported target is seen only in the folder that found it. Its namespace is its package.
    if(NOT TARGET "${item}" AND item MATCHES "^([A-Za-z0-9_]+)::")
      find_package(${CMAKE_MATCH_1} QUIET REQUIRED)
    endif()
    if(item MATCHES "^(\\$<|::@|$)" OR item STREQUAL "convoy")
      continue()  # For another system, CMake's own mark, or named under Requires.
    elseif(TARGET ${item})
      get_target_property(type ${item} TYPE)
      if(NOT type STREQUAL "INTERFACE_LIBRARY")
        get_target_property(file ${item} LOCATION)
        convoy_append_link_flags("${file}")
      endif()
      get_target_property(links ${item} INTERFACE_LINK_LIBRARIES)
      if(links)
        convoy_append_link_flags(${links})
      endif()
    elseif(item MATCHES "^(/.*)/lib([^/]+)\\.(a|so[.0-9]*)$")
      list(APPEND flags -l${CMAKE_MATCH_2})
      if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
        list(PREPEND flags "-L\"${CMAKE_MATCH_1}\"")
      endif()
    elseif(item MATCHES "^[-/]")
      list(APPEND flags "${item}")
    else()
      list(APPEND flags -l${item})
    endif()
  endforeach()
  set(flags "${flags}" PARENT_SCOPE)
endfunction()

# Installs <name>.pc for a library. Further arguments are the packages that it requires.
function(convoy_install_pkg_config target name description)
  if(WIN32)
    return()
  endif()
  set(flags "")
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "STATIC_LIBRARY")
    # Under Libs, not Libs.private: there is no shared library to fall back on.
    get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
    convoy_append_link_flags(${links})
    # A static library must come after its last user.
    list(REVERSE flags)
    list(REMOVE_DUPLICATES flags)
    list(REVERSE flags)
  endif()
  list(JOIN flags " " flags)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
    OUTPUT_VARIABLE includes)
  file(GENERATE OUTPUT package/${name}.pc CONTENT "\
libdir=\${pcfiledir}/..
includedir=\${libdir}/${includes}

Name: ${name}
Description: ${description}
Version: ${PROJECT_VERSION}
Requires: ${ARGN}
Cflags: -I\${includedir}
Libs: -L\${libdir} -l$<TARGET_FILE_BASE_NAME:${target}> ${flags}
")
  install(FILES ${PROJECT_BINARY_DIR}/package/${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
