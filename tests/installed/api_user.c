/* Uses all of ljprof.h, wrongly too. Prints a line for each call. */
#include <lauxlib.h>
#include <ljprof.h>
#include <lualib.h>
#include <signal.h>
#include <stdio.h>

#define SHOW(call) show(#call, call)

static void
show(const char *call, int status)
{
	printf("%s: %d %s\n", call, status,
	       status != LJPROF_OK ? ljprof_error() : "");
}

static size_t
write_one_byte(const void *bytes, size_t size, void *file)
{
	return fwrite(bytes, size > 0, 1, file);
}

static size_t
fail_to_write(const void *bytes, size_t size, void *context)
{
	(void)bytes;
	(void)size;
	(void)context;
	return 0;
}

static int
sample_here(lua_State *L)
{
	raise(SIGPROF);
	SHOW(ljprof_stack(L, write_one_byte, stdout));
	return 0;
}

int
main(void)
{
	struct ljprof_counters counters = {.size = sizeof(counters)};
	SHOW(ljprof_report(&counters));
	SHOW(ljprof_export(NULL, write_one_byte, stdout));
	lua_State *L = luaL_newstate();
	luaL_openlibs(L);
	struct ljprof_options bad = {.size = sizeof(bad), .mode = 'Q'};
	SHOW(ljprof_start(L, &bad));
	SHOW(ljprof_stop(L));

	/* As a program built against a later header would. */
	struct {
		struct ljprof_options options;
		long added;
	} later = {{.size = sizeof(later), .interval = 3600000}, 1};
	SHOW(ljprof_start(L, &later.options));
	later.added = 0;
	SHOW(ljprof_start(L, &later.options));
	SHOW(ljprof_start(L, NULL));
	lua_register(L, "sample_here", sample_here);
	if (luaL_dostring(
		    L,
		    "sample_here() print(require('ljprof').report().origin)") !=
	    0)
		puts(lua_tostring(L, -1));
	SHOW(ljprof_stop(L));
	SHOW(ljprof_report(&counters));
	printf("%d of %d in a C function\n", (int)counters.vmst_cfunc,
	       (int)counters.samples);
	SHOW(ljprof_export("folded", write_one_byte, stdout));
	SHOW(ljprof_export("png", write_one_byte, stdout));
	SHOW(ljprof_export("svg", fail_to_write, NULL));

	int port = 0;
	struct ljprof_serve_options serving = {.port = LJPROF_ANY_PORT,
					       .token = "secret"};
	SHOW(ljprof_serve(L, &serving, &port));
	printf("port %d\n", port);
	fflush(stdout);
	getchar();
	SHOW(ljprof_close_server());
	SHOW(ljprof_close_server());
	lua_close(L);
	return 0;
}
