cmake_minimum_required(VERSION 3.20)
project(ljprof VERSION 0.2.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(LJPROF_WERROR "Treat compiler warnings as errors" OFF)
option(LJPROF_BUNDLE "Install the licences of the libraries too; needs dpkg" $ENV{LJPROF_BUNDLE})
option(LJPROF_TESTS "Build the tests; ./dev installs what they need" OFF)
option(LJPROF_AS_RELEASED "Leave out the assertions that come with the tests" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes
                    $<$<BOOL:${LJPROF_WERROR}>:-Werror>)

include(cmake/sanitize.cmake)

# See module/base/assertion.h.
set(assertion_log ${PROJECT_BINARY_DIR}/failed_assertions)
if(LJPROF_TESTS AND NOT LJPROF_AS_RELEASED)
  add_compile_definitions(LJPROF_ASSERTIONS="${assertion_log}")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET jansson zlib)
# These are loaded on first need: see module/base/os/library.h.
pkg_check_modules(LOADED REQUIRED IMPORTED_TARGET libmicrohttpd libdw libelf)
# Only the public Lua 5.1 API is compiled against; the host provides it.
find_path(LUA_INCLUDE_DIR lauxlib.h REQUIRED
          PATH_SUFFIXES luajit-2.1 luajit-2.0 tarantool lua5.1)

string(REGEX REPLACE "^(AMD64|amd64)$" x86_64 architecture "${CMAKE_SYSTEM_PROCESSOR}")
if(NOT EXISTS ${PROJECT_SOURCE_DIR}/module/reading/arch/${architecture}.h OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  set(architecture generic)
endif()
file(GLOB sources CONFIGURE_DEPENDS module/*/*.c module/*/*/*.c module/sources/*/rows/*.c
     module/reading/arch/${architecture}/*.c)
file(GLOB bindings CONFIGURE_DEPENDS module/delivery/*.c module/delivery/lua/*.c module/delivery/c/*.c)
file(GLOB command_sources CONFIGURE_DEPENDS module/command/*.c)
list(FILTER sources EXCLUDE REGEX /module/command/)
list(REMOVE_ITEM sources ${bindings})

# An archive, so that a unit test links only the parts that it uses.
add_library(ljprof STATIC ${sources})
target_include_directories(ljprof PUBLIC module)
target_include_directories(ljprof SYSTEM PUBLIC ${LUA_INCLUDE_DIR} ${LOADED_INCLUDE_DIRS})
target_compile_options(ljprof PRIVATE -fno-semantic-interposition)
target_link_libraries(ljprof PUBLIC PkgConfig::LIBRARIES Threads::Threads ${CMAKE_DL_LIBS} m rt)
include(cmake/embed_web.cmake)

add_library(bindings OBJECT ${bindings})
target_include_directories(bindings PRIVATE include)
target_compile_definitions(bindings PRIVATE LJPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(bindings PUBLIC ljprof)

# A server loads core.so. The command loads command.so in its place, which has all the same and more.
add_library(core MODULE)
add_library(command MODULE ${command_sources})
add_dependencies(core command)
foreach(module IN ITEMS core command)
  target_link_libraries(${module} PRIVATE bindings)
  set_target_properties(${module} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY lib/ljprof)
  # nodelete: our handlers and threads outlive the VM that loaded them.
  # now: a signal handler must never enter the loader to bind a symbol.
  # symbolic: no symbol of the host may stand in for one of ours.
  target_link_options(${module} PRIVATE LINKER:-z,nodelete LINKER:-z,now LINKER:-Bsymbolic
                      LINKER:--version-script=${PROJECT_SOURCE_DIR}/module/exports.map)
endforeach()

# LuaRocks has directories of its own for these two.
set(LJPROF_LIB_DIR lib/lua/5.1 CACHE STRING "Where to install C modules")
set(LJPROF_LUA_DIR share/lua/5.1 CACHE STRING "Where to install Lua modules")
install(DIRECTORY lua/ DESTINATION ${LJPROF_LUA_DIR})
install(PROGRAMS bin/ljprof DESTINATION bin)
install(FILES include/ljprof.h DESTINATION include)
if(NOT IS_ABSOLUTE ${LJPROF_LIB_DIR})
  configure_file(cmake/ljprof.pc.in ljprof.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ljprof.pc DESTINATION lib/pkgconfig)
endif()

include(CheckSymbolExists)
check_symbol_exists(__GLIBC__ features.h has_glibc)
# For LD_PRELOAD. It needs only libc, and runs before any sanitizer could be ready.
if(has_glibc)
  add_library(malloc MODULE module/sources/heap/preload/malloc.c)
  target_include_directories(malloc PRIVATE module)
  target_link_libraries(malloc PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(malloc PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY lib/ljprof)
  target_compile_options(malloc PRIVATE -O2 -fno-builtin -fno-sanitize=all)
  target_link_options(malloc PRIVATE -fno-sanitize=all LINKER:-z,now)
  add_dependencies(core malloc)
  install(TARGETS malloc DESTINATION ${LJPROF_LIB_DIR}/ljprof)
endif()

add_executable(twin module/command/twin/main.c)
target_include_directories(twin SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(twin PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(twin PROPERTIES RUNTIME_OUTPUT_DIRECTORY lib/ljprof)
add_dependencies(command twin)
install(TARGETS twin DESTINATION ${LJPROF_LIB_DIR}/ljprof)

include(cmake/libraries.cmake)

if(LJPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
