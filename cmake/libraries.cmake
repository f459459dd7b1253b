# Gives the module private copies of its libraries, and of those that they need. The loader prefers the host's symbol
# of the same name, even within a library, and a library that is shared would share its hooks and its version too.

add_executable(privatize cmake/privatize.c)
target_include_directories(privatize PRIVATE module)
target_compile_options(privatize PRIVATE -fno-sanitize=all)
target_link_options(privatize PRIVATE -fno-sanitize=all)
set(privatize $<TARGET_FILE:privatize>)
if(CMAKE_CROSSCOMPILING)
  set(privatize ${PROJECT_BINARY_DIR}/privatize-native)
  add_custom_command(TARGET privatize POST_BUILD VERBATIM COMMAND cc -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR}/module
                     -o ${privatize} ${PROJECT_SOURCE_DIR}/cmake/privatize.c)
endif()

set(libraries "")
set(wanted libjansson.so.4 libz.so.1 libdw.so.1 libmicrohttpd.so.12)
while(wanted)
  list(POP_FRONT wanted name)
  # The C library and its runtime stay the host's, and so does malloc().
  if(name MATCHES "^(ld|lib(c|m|dl|rt|pthread|gcc_s))[-.]")
    continue()
  endif()
  find_library(LJPROF_${name} ${name} REQUIRED HINTS ${LIBRARIES_LIBRARY_DIRS} ${LOADED_LIBRARY_DIRS}
               ${LIBRARIES_jansson_LIBDIR} ${LIBRARIES_zlib_LIBDIR} ${LOADED_libdw_LIBDIR} ${LOADED_libmicrohttpd_LIBDIR})
  if(NOT LJPROF_${name} IN_LIST libraries)
    list(APPEND libraries ${LJPROF_${name}})
    execute_process(COMMAND ${CMAKE_READELF} -d ${LJPROF_${name}} OUTPUT_VARIABLE tags COMMAND_ERROR_IS_FATAL ANY)
    string(REGEX MATCHALL "\\(NEEDED\\)[^\n]*" needed "${tags}")
    list(TRANSFORM needed REPLACE ".*\\[(.*)\\].*" "\\1")
    list(APPEND wanted ${needed})
  endif()
endwhile()

set(copy ${PROJECT_SOURCE_DIR}/cmake/copy_libraries.sh ${privatize})
foreach(module IN ITEMS core command)
  add_dependencies(${module} privatize)
  set_property(TARGET ${module} APPEND PROPERTY LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/privatize.c)
  # So that any linker leaves the tag that privatize fills in.
  set_target_properties(${module} PROPERTIES BUILD_RPATH $ORIGIN)
  target_link_options(${module} PRIVATE LINKER:--enable-new-dtags LINKER:--hash-style=gnu)
  add_custom_command(TARGET ${module} POST_BUILD VERBATIM
                     COMMAND ${privatize} $<TARGET_FILE:${module}> $<TARGET_FILE:${module}> ${libraries})
  # As a file, since CMake would take the run path out of a target.
  install(FILES $<TARGET_FILE:${module}> DESTINATION ${LJPROF_LIB_DIR}/ljprof)
endforeach()
add_custom_command(TARGET core POST_BUILD VERBATIM COMMAND ${copy} $<TARGET_FILE_DIR:core> ${libraries})

install(TARGETS privatize DESTINATION ${LJPROF_LIB_DIR}/ljprof)
# Copied anew, since the system may have updated them. The module's directory is absolute under LuaRocks.
install(CODE "
  set(module \"${LJPROF_LIB_DIR}/ljprof\")
  cmake_path(ABSOLUTE_PATH module BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
  set(copy \"${copy}\")
  set(libraries \"${libraries}\")
  execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \${copy} \"\$ENV{DESTDIR}\${module}\" \${libraries})")
if(LJPROF_BUNDLE)
  install(CODE "
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${PROJECT_SOURCE_DIR}/cmake/bundle.sh\"
                    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/share/doc/ljprof/licenses\" \${libraries})")
  install(FILES LICENSE DESTINATION share/doc/ljprof)
endif()
