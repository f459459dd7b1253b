/* One call from Lua to `ljprof.core`, and its results. The VM's thread. */
#pragma once

#include <lua.h>

#include "analysis/profile/report.h"
#include "base/buffer.h"
#include "base/options.h"
#include "delivery/server/server.h"

struct call {
	lua_State *L;
	/** The coroutine that stands for the VM. */
	lua_State *vm;
	/** From the first argument. */
	struct options options;
	/** The binding's. */
	enum profile_origin origin;
	struct buffer text;
	struct error error;
};

struct binding {
	const char *name;
	/** Returns the number of results, or -1. */
	int (*run)(struct call *call);
	/** For those that serve several kinds of profile. */
	enum profile_origin origin;
};

/** A NULL name ends each list. */
extern const struct binding kind_bindings[], profile_bindings[],
	server_bindings[], script_bindings[], jitdump_bindings[],
	label_bindings[], jit_bindings[];

/** Leaves the VM's handle on the stack, and the module's table above it. */
int
luaopen_ljprof_core(lua_State *L);

/** Into the table on top of the stack. `vm` is the place of the VM's handle. */
void
bindings_add(lua_State *L, int vm, const struct binding *list, int origin);

/** Comes before anything that keeps a pointer to the VM. */
int
call_check_open(struct call *call);

/** Makes the calling VM one that is profiled. */
int
call_attach(struct call *call);

/* Each of these is the result of a binding. */

int
call_return_true(struct call *call, int status);

int
call_return_text(struct call *call);

/** The text, or true once it is written to the option `path`. */
int
call_return_file(struct call *call);

/** Takes over the value. NULL stands for a lack of memory. */
int
call_return_json(struct call *call, json_t *value);

/** The same, as the text of a document. */
int
call_return_json_text(struct call *call, json_t *value);

int
call_return_server(struct call *call, const struct server_info *server);
