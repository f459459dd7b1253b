# Incidents and healthy servers, on each kind of host, diagnosed by the installed command.
add_library(compressor MODULE compressor.c)
target_link_libraries(compressor PRIVATE pthread)
target_compile_options(compressor PRIVATE -g -O2)
set_target_properties(compressor PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(diagnosis_test name host program)
  ljprof_test(diagnosis.${name}.${host} ${program} LJPROF_PREFIX=${PROJECT_BINARY_DIR}/prefix
              ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.mjs)
  set_tests_properties(diagnosis.${name}.${host} PROPERTIES FIXTURES_REQUIRED prefix TIMEOUT 600)
endfunction()

foreach(name IN ITEMS kinds incidents healthy)
  foreach(host IN LISTS host_names)
    diagnosis_test(${name} ${host} ${host_${host}})
  endforeach()
  if(luajit2 IN_LIST host_names)
    diagnosis_test(${name} nginx nginx)
  endif()
endforeach()
diagnosis_test(inputs luajit ${LUAJIT})
diagnosis_test(cpu_time luajit ${LUAJIT})
set_tests_properties(diagnosis.cpu_time.luajit PROPERTIES RUN_SERIAL ON)
