# What ./dev sanitize needs beyond the other suites.
add_library(unpreload MODULE unpreload.c)
set_target_properties(unpreload PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

ljprof_test(races.luajit ${host_luajit} ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/races.test.mjs)
