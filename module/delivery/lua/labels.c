/* What lua/ljprof/labels.lua needs. The VM's thread. */
#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "delivery/lua/call.h"
#include "reading/labels/coroutine_labels.h"
#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "reading/vm/proto.h"
#include "session/profiler.h"
#include "session/sampler/target.h"
#include "session/store/label_strings.h"

/** For the FFI, which has this declaration too. */
struct label_calls {
	struct label_table *table;
	int (*set)(struct label_table *table, int pair);
	int (*push)(struct label_table *table);
	void (*pop)(struct label_table *table);
};

/**
 * label_calls(nil, marker, holder, wrappers...): a struct label_calls, or
 * nothing where the VM cannot be read.
 */
static int
run_label_calls(struct call *call)
{
	struct target target;
	if (call_check_open(call) != 0 ||
	    target_init(&target, call->vm, &call->error) != 0)
		return -1;
	if (target.vm.global == 0)
		return 0;
	signal_chain_refresh();
	struct label_table *table = label_table_open(
		&target.vm, (uintptr_t)lua_topointer(call->L, 2),
		(uintptr_t)lua_topointer(call->L, 3));
	if (table == NULL)
		return error_out_of_memory(&call->error);
	for (int i = 0; i < (int)lengthof(table->wrappers); i++)
		table->wrappers[i] = proto_of_function(
			&table->vm, (uintptr_t)lua_topointer(call->L, 4 + i));
	struct label_calls *calls = lua_newuserdata(call->L, sizeof(*calls));
	*calls = (struct label_calls){table, label_table_set, label_table_push,
				      label_table_pop};
	return 1;
}

/**
 * label_pair(nil, key, value): their number, and whether the key has run out of
 * values.
 */
static int
run_label_pair(struct call *call)
{
	const char *key = lua_tostring(call->L, 2),
		   *value = lua_tostring(call->L, 3);
	if (key == NULL || value == NULL)
		return error_set(&call->error, EINVAL,
				 "a label is two strings");
	int pair = label_intern(key, value, &call->error);
	if (pair < 0)
		return -1;
	lua_pushinteger(call->L, pair);
	lua_pushboolean(call->L, label_value_of(pair) == LABEL_OVERFLOW);
	return 2;
}

/** label_cache(nil, key, value, pair, calls) */
static int
run_label_cache(struct call *call)
{
	const struct label_calls *calls = lua_touserdata(call->L, 5);
	if (calls == NULL)
		return 0;
	const struct vm *vm = &calls->table->vm;
	uintptr_t key =
		VM_GET(64, vm, (uintptr_t)call->L, coroutine.base) + VM_SLOT;
	if (calls->table->owner == vm->global)
		pair_cache_add(&calls->table->cache, vm, key, key + VM_SLOT,
			       lua_tointeger(call->L, 4));
	return 0;
}

/**
 * label_recycle(nil, calls): true if values have been freed, and Lua must
 * forget the pairs that it knows.
 */
static int
run_label_recycle(struct call *call)
{
	const struct label_calls *calls = lua_touserdata(call->L, 2);
	struct label_table *table = calls != NULL ? calls->table : NULL;
	if (table == NULL || table->owner != table->vm.global ||
	    clock_ns(CLOCK_MONOTONIC) < table->recycle_after)
		return 0;
	table->recycle_after = deadline_in(LABEL_RECYCLE_NS);
	struct pair_set used = {0};
	if (!label_table_mark(table, &used) || !profiler_recycle_labels(&used))
		return 0;
	memset(&table->cache, 0, sizeof(table->cache));
	lua_pushboolean(call->L, true);
	return 1;
}

/** label_warn(nil, text): for the reports of the running profiles. */
static int
run_label_warn(struct call *call)
{
	if (lua_isstring(call->L, 2))
		label_note_problem(lua_tostring(call->L, 2));
	return 0;
}

/** find_fibers(nil, the calling fiber's name, its id) */
static int
run_find_fibers(struct call *call)
{
	struct target target;
	target_describe(&target, call->vm);
	if (lua_isstring(call->L, 2))
		tarantool_probe(
			target.vm.global, lua_tostring(call->L, 2),
			(uint64_t)lua_tonumber(call->L, 3),
			(uintptr_t)lua_topointer(call->L, LUA_GLOBALSINDEX));
	return 0;
}

const struct binding label_bindings[] = {
	{"label_calls", .run = run_label_calls},
	{"label_pair", .run = run_label_pair},
	{"label_cache", .run = run_label_cache},
	{"label_recycle", .run = run_label_recycle},
	{"label_warn", .run = run_label_warn},
	{"find_fibers", .run = run_find_fibers},
	{0},
};
