/* Has the VM's thread call `ljprof.host_memory`, where that is loaded. */
#include "base/os/futex.h"
#include "session/sampler/vm_call.h"
#include "sources/memory/memory.h"

static _Atomic uint64_t latest[MEMORY_KIND_COUNT];
static _Atomic bool is_told;
static _Atomic uint32_t answer_count;

static void
ask_host(lua_State *L, void *unused)
{
	(void)unused;
	lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
	lua_getfield(L, -1, "ljprof.host_memory");
	if (lua_isfunction(L, -1) && lua_pcall(L, 0, 1, 0) == 0 &&
	    lua_istable(L, -1)) {
		for (int kind = MEMORY_MEMTX; kind < MEMORY_KIND_COUNT;
		     kind++) {
			lua_getfield(L, -1, memory_kind_names[kind]);
			latest[kind] = (uint64_t)lua_tonumber(L, -1);
			lua_pop(L, 1);
		}
		is_told = true;
	}
	answer_count++;
	futex_wake(&answer_count);
}

void
host_figures_add(struct memory_figures *figures, const struct target *target,
		 int64_t timeout_ns)
{
	static struct deferred_call question = {.run = ask_host};
	uint32_t seen = answer_count;
	if (target->state != NULL && vm_call_gently(target, &question))
		futex_wait_while(&answer_count, seen, deadline_in(timeout_ns));
	if (!is_told)
		return;
	for (int kind = MEMORY_MEMTX; kind < MEMORY_KIND_COUNT; kind++)
		figures->bytes[kind] = latest[kind];
	figures->kind_count = MEMORY_KIND_COUNT;
}
