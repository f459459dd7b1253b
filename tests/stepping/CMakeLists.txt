add_executable(stepper stepper.c)
add_library(stepped MODULE stepped.c)
target_include_directories(stepped SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
set_target_properties(stepped PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

foreach(host IN LISTS host_names)
  foreach(script IN ITEMS one_place every_instruction)
    ljprof_test(stepping.${script}.${host} ${host_${host}}
                $<TARGET_FILE:stepper> ${host_${host}} ${CMAKE_CURRENT_SOURCE_DIR}/${script}.lua)
    set_tests_properties(stepping.${script}.${host} PROPERTIES TIMEOUT 3600)
  endforeach()
endforeach()
