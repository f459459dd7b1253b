ljprof_test(races.clients.luajit ${host_luajit} ${NODE} --test ${CMAKE_CURRENT_SOURCE_DIR}/clients.test.mjs)
