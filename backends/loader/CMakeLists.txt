if(WIN32)
  set(system_sources
    binary/dll_windows.cpp binary/linker_windows.cpp binary/pe.cpp
    search/host_windows.cpp search/places_windows.cpp
    probe/child_windows.cpp
    findings/fixes_windows.cpp findings/machine_windows.cpp)
  set(system_libraries setupapi)
else()
  set(system_sources
    binary/elf.cpp binary/linker_linux.cpp
    search/host_linux.cpp search/places_linux.cpp
    probe/child_linux.cpp
    findings/cards_linux.cpp findings/device_files_linux.cpp findings/fixes_linux.cpp
    findings/kernel_module_linux.cpp findings/machine_linux.cpp findings/missing_module_linux.cpp)
  set(system_libraries ${CMAKE_DL_LIBS})
endif()

convoy_add_component(convoy_loader OF convoy
  SOURCES
    binary/binary.cpp binary/version.cpp
    search/audit.cpp search/catalog.cpp search/dependencies.cpp search/host.cpp search/install.cpp
    search/origin.cpp search/python_sites.cpp
    probe/cache.cpp probe/free_memory.cpp probe/kept_contexts.cpp probe/probe.cpp probe/session.cpp
    probe/trials.cpp
    findings/assessment.cpp findings/compatibility.cpp findings/diagnosis.cpp findings/failures.cpp
    findings/installs.cpp findings/packages.cpp findings/statuses.cpp
    loader.cpp
    ${system_sources}
  LIBRARIES ${system_libraries})

set(probe_built_in ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
if(NOT probe_built_in)
  set(probe_built_in ${PROJECT_BINARY_DIR}/tools)
endif()
target_compile_definitions(convoy_loader PRIVATE
  CONVOY_VERSION="${PROJECT_VERSION}"
  CONVOY_PROBE_BUILT_IN="${probe_built_in}"
  CONVOY_PROBE_INSTALLED_IN="${CMAKE_INSTALL_FULL_BINDIR}")
convoy_optimise_lightly(convoy_loader -O1)
