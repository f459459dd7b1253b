# The command, the C API, the rock, the role and perf, from an installed copy with no help from the checkout.
set(prefix ${PROJECT_BINARY_DIR}/prefix)
add_test(NAME installed.setup COMMAND sh -c "rm -rf \"$1\" && \"$2\" --install \"$3\" --prefix \"$1\""
         sh ${prefix} ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
set_tests_properties(installed.setup PROPERTIES FIXTURES_SETUP prefix)

function(installed_test name host)
  ljprof_test(installed.${name}.${host} ${host_${host}} LJPROF_PREFIX=${prefix}
              "LUA_PATH=${prefix}/share/lua/5.1/?.lua$<SEMICOLON>$<SEMICOLON>"
              "LUA_CPATH=${prefix}/lib/lua/5.1/?.so$<SEMICOLON>$<SEMICOLON>"
              ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.mjs)
  set_tests_properties(installed.${name}.${host} PROPERTIES FIXTURES_REQUIRED prefix)
endfunction()

foreach(name IN ITEMS c_api collectors convert disk_faults pid_rights readme rock rules)
  installed_test(${name} luajit)
endforeach()
foreach(host IN LISTS host_names)
  installed_test(command ${host})
  installed_test(reading ${host})
  installed_test(requests ${host})
  installed_test(history ${host})
  installed_test(interrupt ${host})
  installed_test(native ${host})
  installed_test(perf ${host})
  installed_test(pid ${host})
  execute_process(COMMAND ${host_${host}} -v OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "^Tarantool [3-9]")
    installed_test(tarantool3 ${host})
  endif()
endforeach()
if(luajit2 IN_LIST host_names)
  installed_test(pid_nginx luajit)
endif()
installed_test(pid_killed luajit)

# So that the linters know how these are built.
add_library(api_users OBJECT api_user.c built_in_host.c twin_witness.c ${PROJECT_SOURCE_DIR}/examples/embed.c)
target_include_directories(api_users PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(api_users SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_compile_definitions(api_users PRIVATE NOTE="")
