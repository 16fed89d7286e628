# Run by CPack on the staged files. Adds every library that they need, but for glibc and libstdc++,
# and the licence of everything that was added or compiled in.

cmake_policy(VERSION 3.22)

set(stage "${CPACK_TEMPORARY_DIRECTORY}")
set(licences "${stage}/${CPACK_CONVOY_LICENCE_DIR}")
set(header_libraries libcli11-dev libeigen3-dev libprotozero-dev libspdlog-dev nlohmann-json3-dev)
if(EXISTS "${stage}/${CPACK_CONVOY_BIN_DIR}/convoy-conformance")
  list(APPEND header_libraries libgmock-dev libgtest-dev)
endif()

find_program(dpkg_query dpkg-query)
if(NOT dpkg_query)
  message(FATAL_ERROR "The archive takes its licences from dpkg; make it on Debian or Ubuntu.")
endif()

function(add_licence package what)
  set(copyright /usr/share/doc/${package}/copyright)
  if(NOT EXISTS ${copyright})
    message(FATAL_ERROR "${what} cannot be packed without its licence, ${copyright}; "
      "install or reinstall ${package} with its documentation.")
  endif()
  file(COPY_FILE ${copyright} "${licences}/${package}.txt")
  execute_process(COMMAND ${dpkg_query} -W -f "\${source:Package} \${source:Version}\n" ${package}
    OUTPUT_VARIABLE source COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^\n]*" source "${source}")
  file(APPEND "${licences}/README.txt" "${what}: ${package}.txt (source package: ${source})\n")
endfunction()

file(GLOB programs "${stage}/${CPACK_CONVOY_BIN_DIR}/*")
# Not convoy-mpi.so: it must use the MPI that belongs to the host's mpirun.
file(GLOB own_libraries "${stage}/${CPACK_CONVOY_LIB_DIR}/lib*.so")
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${programs}
  LIBRARIES ${own_libraries}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES
    "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|resolv|gcc_s|stdc\\+\\+)\\.so" "^libconvoy")

cmake_host_system_information(RESULT distribution QUERY DISTRIB_PRETTY_NAME)
file(MAKE_DIRECTORY "${stage}/${CPACK_CONVOY_BUNDLE_DIR}")
file(WRITE "${licences}/README.txt"
  "These libraries come unchanged from ${distribution}, which publishes their source.\n"
  "common-licenses/ holds the texts that their licences refer to.\n\n")
file(COPY /usr/share/common-licenses DESTINATION "${licences}")

foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${stage}/${CPACK_CONVOY_BUNDLE_DIR}/${name}")
  # dpkg knows some files by their old place, /lib.
  string(REGEX REPLACE "^/usr" "" old_place "${real}")
  execute_process(COMMAND ${dpkg_query} -S "${real}" "${old_place}"
    OUTPUT_VARIABLE owner ERROR_QUIET)
  if(NOT owner MATCHES "^([^:, ]+)[:,]")
    message(FATAL_ERROR "No package owns ${real}, so its licence is unknown; "
      "build the archive against the distribution's libraries.")
  endif()
  add_licence(${CMAKE_MATCH_1} ${name})
endforeach()

foreach(package IN LISTS header_libraries CONVOY_STATIC_PACKAGES)
  add_licence(${package} "Compiled in")
endforeach()
