# What ./dev sanitize needs beyond the other suites.
add_library(preload MODULE preload.c)
set_target_properties(preload PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_options(preload PRIVATE LINKER:-z,initfirst)

ljprof_test(races.luajit ${host_luajit} ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/races.test.mjs)
