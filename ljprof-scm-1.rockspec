rockspec_format = '3.0'
package = 'ljprof'
version = 'scm-1'
-- `luarocks make` builds the checkout and ignores this. To publish the rock, name your repository.
source = {url = 'git+file:///srv/git/ljprof.git'}
description = {
    summary = 'A sampling profiler that loads into a running LuaJIT, Tarantool or OpenResty server',
    detailed = [[
Whole Lua and C stacks through compiled code, over HTTP, with a flame graph.
Building it needs CMake, pkg-config, and the headers of libmicrohttpd, jansson, elfutils and zlib.]],
    license = 'BSD-2-Clause',
}
supported_platforms = {'linux'}
dependencies = {'lua ~> 5.1'}
build = {
    type = 'cmake',
    variables = {
        CMAKE_INSTALL_PREFIX = '$(PREFIX)',
        LUA_INCLUDE_DIR = '$(LUA_INCDIR)',
        LJPROF_LIB_DIR = '$(LIBDIR)',
        LJPROF_LUA_DIR = '$(LUADIR)',
    },
    copy_directories = {'docs'},
}
