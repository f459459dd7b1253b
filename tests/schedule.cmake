# Which tests ./dev test leaves to ./dev check, and how CTest packs them onto the cores.
# A test that is not listed here runs in ./dev test, on every host but openresty, with a core to itself.

# schedule(TEST SECONDS [WAITS] [HOSTS HOST...] [EXTENDED])
#   TEST      the name, without the host
#   SECONDS   about how long it takes; the longest start first
#   WAITS     it mostly sleeps, and does not mind sharing a core
#   HOSTS     ./dev test runs it on these and on those in LJPROF_HOSTS, and ./dev check on the rest
#   EXTENDED  only ./dev check runs it
function(schedule test seconds)
  cmake_parse_arguments(PARSE_ARGV 2 given "WAITS;EXTENDED" "" HOSTS)
  set(${test}.seconds ${seconds} PARENT_SCOPE)
  foreach(option IN ITEMS WAITS EXTENDED HOSTS)
    set(${test}.${option} ${given_${option}} PARENT_SCOPE)
  endforeach()
endfunction()

schedule(unit.out_of_memory_sample 3)
schedule(unit.out_of_memory_test 60 EXTENDED)
schedule(unit.symbol_status_test 7)
schedule(unit.symbols_test 4)

schedule(lua.backtrace_test 4 WAITS)
schedule(lua.history_test 10 WAITS HOSTS luajit)
schedule(lua.host_children_test 6 HOSTS luajit tarantool)
schedule(lua.host_descriptors_test 2 WAITS HOSTS luajit tarantool)
schedule(lua.host_libraries_test 3 HOSTS luajit tarantool)
schedule(lua.host_scarcity_test 2 HOSTS luajit tarantool)
schedule(lua.host_signals_test 2 HOSTS luajit tarantool)
schedule(lua.inlining_test 2)
schedule(lua.jit_causes_test 6)
schedule(lua.jit_test 2)
schedule(lua.labels_test 3)
schedule(lua.timer_test 8 HOSTS luajit)
schedule(lua.truth_test 17 HOSTS luajit)
schedule(lua.wall_test 4 HOSTS luajit tarantool)

schedule(http.access 1 HOSTS luajit)
schedule(http.always_on 4 HOSTS luajit)
schedule(http.budget 22 HOSTS luajit)
schedule(http.group 8 HOSTS luajit)
schedule(http.jit 6 HOSTS luajit)
schedule(http.life 17 WAITS HOSTS luajit tarantool)
schedule(http.open 2 HOSTS luajit)
schedule(http.routes 2 HOSTS luajit)
schedule(http.scrape 7 HOSTS luajit)
schedule(races 4)

schedule(browser.always_on 15)
schedule(browser.analysis 8)
schedule(browser.compiler 8)
schedule(browser.example 10 HOSTS luajit)
schedule(browser.flows 12 EXTENDED)
schedule(browser.flows_in_firefox 30 EXTENDED)
schedule(browser.graph 35)
schedule(browser.links 20 EXTENDED)
schedule(browser.ranges 12)
schedule(browser.reading 12)
schedule(browser.sources 30 EXTENDED)
schedule(browser.states 20)
schedule(browser.waits 8 EXTENDED)

schedule(hosts.cycles 6 HOSTS luajit)
schedule(hosts.embedder 4)
schedule(hosts.exit 4 HOSTS luajit tarantool)
schedule(hosts.nginx 25)

schedule(installed.collectors 9)
schedule(installed.command 10 HOSTS luajit)
schedule(installed.convert 12)
schedule(installed.perf 5 HOSTS luajit)
schedule(installed.reading 2 HOSTS luajit)
schedule(installed.rules 2)
schedule(installed.rock 40 EXTENDED)

schedule(stepping.every_instruction 26 EXTENDED)

# On openresty, ./dev test runs only the tests that depend on the insides of the VM.
set(vm_tests lua.backtrace_test lua.heap_test lua.inlining_test lua.jit_causes_test lua.jit_test lua.jitdump_test
    lua.labels_test lua.names_test lua.stacks_test stepping.one_place)

# Gives the test NAME its properties. ./dev gives CTest four slots for each core, and two to spare.
function(schedule_test name)
  set(test ${name})
  cmake_path(GET name EXTENSION LAST_ONLY host)
  string(REGEX REPLACE "^\\." "" host "${host}")
  if(host IN_LIST host_names)
    cmake_path(REMOVE_EXTENSION test LAST_ONLY)
  endif()
  set(seconds 1)
  if(DEFINED ${test}.seconds)
    set(seconds ${${test}.seconds})
  endif()
  set(slots 4)
  if(${test}.WAITS)
    set(slots 1)
  endif()
  set_tests_properties(${name} PROPERTIES COST ${seconds} PROCESSORS ${slots})
  set(quick_hosts ${${test}.HOSTS} ${requested_hosts})
  if(${test}.EXTENDED OR (${test}.HOSTS AND NOT host IN_LIST quick_hosts)
     OR (host STREQUAL "openresty" AND NOT test IN_LIST vm_tests))
    set_tests_properties(${name} PROPERTIES LABELS extended)
  endif()
endfunction()
