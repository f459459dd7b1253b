ljprof_test(layout "" ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/layout.test.mjs)

# The check reads x86-64 code with line numbers, and sanitizers add calls of their own.
if(LJPROF_SANITIZE OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 OR NOT CMAKE_BUILD_TYPE MATCHES Deb)
  return()
endif()

add_library(planted MODULE planted.c $<TARGET_OBJECTS:bindings>)
target_link_libraries(planted PRIVATE ljprof)
target_link_options(planted PRIVATE LINKER:--wrap=peek_string
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/module/exports.map)

ljprof_test(signal_safety "" LJPROF_PLANTED=$<TARGET_FILE:planted>
            ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/handlers.test.mjs)
