/*
 * Profiles LuaJIT inside a C program, and prints the stacks.
 *
 *   cc embed.c $(pkg-config --cflags --libs ljprof luajit) && ./a.out
 */
#include <inttypes.h>
#include <lauxlib.h>
#include <ljprof.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static const char script[] = "local function fib(n) return n < 2 and n or "
			     "fib(n - 1) + fib(n - 2) end\n"
			     "while os.clock() < 0.3 do fib(25) end\n";

static size_t
write_to_file(const void *bytes, size_t size, void *file)
{
	return fwrite(bytes, 1, size, file);
}

static void
check(int status)
{
	if (status == LJPROF_OK)
		return;
	fprintf(stderr, "ljprof: %s\n", ljprof_error());
	exit(EXIT_FAILURE);
}

int
main(void)
{
	lua_State *L = luaL_newstate();
	luaL_openlibs(L);

	struct ljprof_options options = {.size = sizeof(options),
					 .interval = 4};
	check(ljprof_start(L, &options));
	if (luaL_loadbuffer(L, script, sizeof(script) - 1, "@fib.lua") != 0 ||
	    lua_pcall(L, 0, 0, 0) != 0)
		fprintf(stderr, "%s\n", lua_tostring(L, -1));
	check(ljprof_stop(L));

	struct ljprof_counters counters = {.size = sizeof(counters)};
	check(ljprof_report(&counters));
	fprintf(stderr, "%" PRIu64 " samples, %" PRIu64 " in compiled code\n",
		counters.samples, counters.vmst_trace);
	check(ljprof_export("folded", write_to_file, stdout));
	lua_close(L);
	return EXIT_SUCCESS;
}
