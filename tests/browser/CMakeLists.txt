# The viewer in Chromium. It is the same on every host, so only the example runs on a second one.
file(GLOB scripts CONFIGURE_DEPENDS *.test.mjs)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  ljprof_test(browser.${name}.luajit ${host_luajit} ${NODE} --test ${script})
endforeach()
if(tarantool IN_LIST host_names)
  ljprof_test(browser.example.tarantool ${host_tarantool} ${NODE} --test
              ${CMAKE_CURRENT_SOURCE_DIR}/example.test.mjs)
endif()
