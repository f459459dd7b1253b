# Every test that needs a VM runs once on each host.
set(LJPROF_HOSTS_DIR "" CACHE PATH "Where ./dev has put the other hosts")

find_program(LUAJIT luajit REQUIRED)
find_program(NODE node REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

include(schedule.cmake)

# ljprof_host(NAME PROGRAM): the tests that need a VM also run on PROGRAM, as `TEST.NAME`.
macro(ljprof_host name program)
  list(APPEND host_names ${name})
  set(host_${name} ${program})
endmacro()

ljprof_host(luajit ${LUAJIT})
# A packaged host that is missing fails its tests; only other systems go without.
file(STRINGS /etc/os-release debian_12 REGEX "^VERSION_CODENAME=bookworm$")
if(debian_12 OR IS_DIRECTORY "${LJPROF_HOSTS_DIR}")
  ljprof_host(luajit2 ${LJPROF_HOSTS_DIR}/luajit2/usr/bin/luajit)
  ljprof_host(tarantool ${LJPROF_HOSTS_DIR}/tarantool/usr/bin/tarantool)
endif()
# It comes from conda-forge, which ./dev reaches only if micromamba is installed.
if(EXISTS ${LJPROF_HOSTS_DIR}/openresty/bin/luajit)
  ljprof_host(openresty ${LJPROF_HOSTS_DIR}/openresty/bin/luajit)
endif()

# Tests run in directories of their own and read the host's program, so they need its absolute path.
string(REPLACE ":" ";" further_hosts "$ENV{LJPROF_HOSTS}")
list(REMOVE_ITEM further_hosts "")
foreach(given IN LISTS further_hosts)
  unset(program)
  if(given MATCHES "/")
    cmake_path(ABSOLUTE_PATH given BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE program)
  else()
    get_filename_component(program ${given} PROGRAM)
  endif()
  if(NOT EXISTS "${program}" OR IS_DIRECTORY "${program}")
    message(FATAL_ERROR "LJPROF_HOSTS: '${given}' is neither a program on PATH nor the path of one")
  endif()
  list(LENGTH host_names number)
  cmake_path(GET program FILENAME name)
  ljprof_host(${name}-${number} ${program})
  list(APPEND requested_hosts ${name}-${number})
endforeach()

# Some hosts run as another user.
file(TOUCH ${assertion_log})
file(CHMOD ${assertion_log} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ GROUP_WRITE WORLD_READ WORLD_WRITE)

# ljprof_test(NAME HOST COMMAND...): runs in a scratch directory, with the built module on Lua's paths.
function(ljprof_test name host)
  set(directory ${CMAKE_CURRENT_BINARY_DIR}/scratch/${name})
  file(MAKE_DIRECTORY ${directory})
  add_test(NAME ${name} WORKING_DIRECTORY ${directory}
           COMMAND ${PROJECT_SOURCE_DIR}/tests/run.sh ${assertion_log} ${name} ${CMAKE_COMMAND} -E env
           LJPROF_HOST=${host} LJPROF_BUILD=${PROJECT_BINARY_DIR} LJPROF_HOSTS_DIR=${LJPROF_HOSTS_DIR}
           "LUA_PATH=${PROJECT_SOURCE_DIR}/lua/?.lua$<SEMICOLON>${PROJECT_SOURCE_DIR}/tests/support/?.lua$<SEMICOLON>$<SEMICOLON>"
           "LUA_CPATH=${PROJECT_BINARY_DIR}/lib/?.so$<SEMICOLON>$<SEMICOLON>"
           ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  schedule_test(${name})
endfunction()

# Libraries that the tests load through the FFI.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
foreach(source IN LISTS support_sources)
  get_filename_component(name ${source} NAME_WE)
  add_library(${name} MODULE ${source})
  target_include_directories(${name} SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
  target_compile_options(${name} PRIVATE -g -O2 -fno-optimize-sibling-calls -fomit-frame-pointer)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endforeach()

pkg_check_modules(LIBLUAJIT REQUIRED IMPORTED_TARGET luajit)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_definitions(${name} PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE ljprof PkgConfig::LOADED PkgConfig::CMOCKA PkgConfig::LIBLUAJIT)
  ljprof_test(unit.${name} "" $<TARGET_FILE:${name}>)
endforeach()
# The whole test fails each allocation in turn, and takes minutes under ASan. A sample is quicker.
ljprof_test(unit.out_of_memory_sample "" LJPROF_FAIL_EVERY=23 $<TARGET_FILE:out_of_memory_test>)
set_tests_properties(unit.out_of_memory_test PROPERTIES TIMEOUT 900)

file(GLOB lua_tests CONFIGURE_DEPENDS lua/*_test.lua)
file(GLOB node_tests CONFIGURE_DEPENDS http/*.test.mjs)
foreach(host IN LISTS host_names)
  foreach(script IN LISTS lua_tests)
    get_filename_component(name ${script} NAME_WE)
    ljprof_test(lua.${name}.${host} ${host_${host}} ${host_${host}} ${script})
  endforeach()
  foreach(script IN LISTS node_tests)
    get_filename_component(name ${script} NAME_WE)
    cmake_path(GET script PARENT_PATH directory)
    cmake_path(GET directory FILENAME kind)
    ljprof_test(${kind}.${name}.${host} ${host_${host}} ${NODE} --test ${script})
  endforeach()
endforeach()

# Suites with programs or hosts of their own.
file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory(${directory})
endforeach()
