# What `pip install` puts beside the Python files.
install(TARGETS convoy_c convoy-probe
  LIBRARY DESTINATION convoy/lib COMPONENT python
  RUNTIME DESTINATION convoy/lib COMPONENT python)
# For libraries that are not in a system folder. tools/wheel replaces these paths.
set_target_properties(convoy_c convoy-probe PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
