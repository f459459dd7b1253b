/*
 * A program that embeds LuaJIT. It runs a script, and then obeys the lines of
 * its input: `open` a further VM, `close` the newest, `work SECONDS REST_MS`,
 * or anything else as Lua for the newest VM.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { VM_COUNT_MAX = 2, NATIVE_ROUNDS = 300000 };

static lua_State *vms[VM_COUNT_MAX];
static int vm_count;

static void
require_success(lua_State *L, int status)
{
	if (status == 0)
		return;
	fprintf(stderr, "%s\n", lua_tostring(L, -1));
	exit(1);
}

static void
open_vm(void)
{
	lua_State *L = vm_count < VM_COUNT_MAX ? luaL_newstate() : NULL;
	if (L == NULL)
		abort();
	luaL_openlibs(L);
	vms[vm_count++] = L;
}

static double
now_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

__attribute__((noinline)) static void
burn_between_calls(void)
{
	static volatile unsigned noise;
	for (int i = 0; i < NATIVE_ROUNDS; i++)
		noise = noise * 31 + 7;
}

/** Whether the script's handle(n) gives the sum of 1 to n. */
__attribute__((noinline)) static int
call_handler(lua_State *L, long n)
{
	lua_getglobal(L, "handle");
	lua_pushinteger(L, n);
	require_success(L, lua_pcall(L, 1, 1, 0));
	int is_right = lua_tointeger(L, -1) == n * (n + 1) / 2;
	lua_pop(L, 1);
	return is_right;
}

/** Prints how many requests there were, and how many failed. */
static void
work(lua_State *L, const char *arguments)
{
	char *rest_ms;
	double end = now_seconds() + strtod(arguments, &rest_ms);
	struct timespec rest = {.tv_nsec = strtol(rest_ms, NULL, 10) * 1000000};
	long requests = 0, failed = 0;
	for (; now_seconds() < end; requests++) {
		failed += !call_handler(L, 1000 + requests % 1000);
		burn_between_calls();
		/* A sleep that a signal cuts short is a failure too. */
		failed += nanosleep(&rest, NULL) != 0;
	}
	printf("%ld %ld\n", requests, failed);
}

int
main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	open_vm();
	require_success(vms[0], luaL_dofile(vms[0], argv[1]));
	for (char line[4096]; fgets(line, sizeof(line), stdin) != NULL;) {
		lua_State *L = vm_count > 0 ? vms[vm_count - 1] : NULL;
		if (strcmp(line, "open\n") == 0) {
			open_vm();
		} else if (L == NULL) {
			return 2;
		} else if (strcmp(line, "close\n") == 0) {
			lua_close(vms[--vm_count]);
		} else if (strncmp(line, "work ", strlen("work ")) == 0) {
			work(L, line + strlen("work "));
		} else {
			require_success(L, luaL_dostring(L, line));
		}
	}
	return 0;
}
