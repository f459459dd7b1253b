/* The compiler's report, for Lua. The VM's thread. */
#include <errno.h>

#include "analysis/format/read.h"
#include "base/json_text.h"
#include "base/os/file.h"
#include "delivery/lua/call.h"
#include "session/profiler.h"
#include "sources/jit/compiler.h"

static int
read_report(struct call *call, struct profile *profile)
{
	const char *path = "";
	bool is_json = false;
	struct buffer *file = &call->text;
	struct error *error = &call->error;
	if (option_string(call->options, "path", &path, error) != 0 ||
	    option_boolean(call->options, "is_json", &is_json, error) != 0 ||
	    file_read_input(path, COMMAND_READ_SIZE_MAX, file, error) != 0)
		return -1;
	if (is_json) {
		profile->jit =
			jit_report_parse(buffer_text(file), file->size, error);
		return profile->jit != NULL ? 0 : -1;
	}
	if (profile_read(buffer_text(file), file->size, COMMAND_READ_SIZE_MAX,
			 profile, error) != 0)
		return -1;
	if (profile->jit == NULL)
		return error_set(
			error, ENOENT,
			"it has no report of the compiler; that takes a pprof "
			"file from 'ljprof run --jit', or from a server that "
			"has called ljprof.jit.start()");
	return 0;
}

/** For the command: the report of a profile or a server, as text and table. */
static int
run_read_jit(struct call *call)
{
	struct profile profile;
	profile_create(&profile);
	int status = read_report(call, &profile);
	json_t *json = status == 0 ? jit_report_to_json(profile.jit) : NULL;
	profile_destroy(&profile);
	if (status != 0)
		return -1;
	buffer_destroy(&call->text);
	json_write(&call->text, json,
		   JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII,
		   false);
	if (buffer_check(&call->text, &call->error) != 0) {
		json_decref(json);
		return -1;
	}
	call_return_text(call);
	return call_return_json(call, json) < 0 ? -1 : 2;
}

/* In the registry: the code of jit.attach(), and the function to follow it. */
#define ATTACH_CODE "ljprof.attach_code"
#define AFTER_ATTACH "ljprof.after_attach"

static int
attach_and_tell(lua_State *L)
{
	lua_getfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
	lua_CFunction attach = lua_tocfunction(L, -1);
	lua_pop(L, 1);
	int result_count = attach(L);
	lua_getfield(L, LUA_REGISTRYINDEX, AFTER_ATTACH);
	lua_call(L, 0, 0);
	return result_count;
}

/** The object of a C function holds the address of its code, after a header. */
static void
replace_code(lua_State *L, int index, lua_CFunction code)
{
	lua_CFunction old = lua_tocfunction(L, index),
		      *word = (lua_CFunction *)lua_topointer(L, index);
	while (*word != old)
		word++;
	*word = code;
}

/**
 * follow_attach(nil, attach, after): each call of `attach` ends with one of
 * `after`, until that is nil. It changes the function itself, since anyone may
 * have saved it. Returns false unless it is written in C.
 */
static int
run_follow_attach(struct call *call)
{
	enum { ATTACH = 2, AFTER };
	lua_State *L = call->L;
	lua_settop(L, AFTER);
	lua_CFunction code = lua_tocfunction(L, ATTACH);
	if (code == attach_and_tell && lua_isnil(L, AFTER)) {
		lua_getfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
		replace_code(L, ATTACH, lua_tocfunction(L, -1));
	} else if (code != NULL && code != attach_and_tell &&
		   lua_isfunction(L, AFTER)) {
		lua_setfield(L, LUA_REGISTRYINDEX, AFTER_ATTACH);
		lua_pushcfunction(L, code);
		lua_setfield(L, LUA_REGISTRYINDEX, ATTACH_CODE);
		replace_code(L, ATTACH, attach_and_tell);
	}
	lua_pushboolean(L, code != NULL);
	return 1;
}

const struct binding jit_bindings[] = {
	{"follow_attach", .run = run_follow_attach},
	{"read_jit", .run = run_read_jit},
	{0},
};
