# The viewer in Chromium, and its main flows in Firefox too. It is the same on every host,
# so only the example, and idle time, are tried on a second one.
file(GLOB scripts CONFIGURE_DEPENDS *.test.mjs)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  ljprof_test(browser.${name}.luajit ${host_luajit} ${NODE} --test ${script})
endforeach()
ljprof_test(browser.flows_in_firefox.luajit ${host_luajit} ${CMAKE_COMMAND} -E env LJPROF_BROWSER=firefox
            ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/flows.test.mjs)
if(tarantool IN_LIST host_names)
  foreach(name IN ITEMS example waits)
    ljprof_test(browser.${name}.tarantool ${host_tarantool} ${NODE} --test
                ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.mjs)
  endforeach()
endif()
