# With LJPROF_BUNDLE, the installed module gets private copies of the libraries that it needs.
add_executable(privatize EXCLUDE_FROM_ALL cmake/privatize.c)
target_include_directories(privatize PRIVATE module)

if(LJPROF_BUNDLE)
  add_dependencies(core privatize)
  # The module's directory is absolute under LuaRocks.
  install(CODE "
    set(module \"${LJPROF_LIB_DIR}/ljprof\")
    cmake_path(ABSOLUTE_PATH module BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${PROJECT_SOURCE_DIR}/cmake/bundle.sh\"
                    \"$<TARGET_FILE:privatize>\" \"$<TARGET_FILE:core>\" \"\$ENV{DESTDIR}\${module}\"
                    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share/doc/ljprof/licenses\")")
  install(FILES LICENSE DESTINATION share/doc/ljprof)
endif()
