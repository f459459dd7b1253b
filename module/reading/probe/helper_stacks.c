/*
 * Names the helpers that lead to the allocator: we provoke a call of it, and
 * lay the native stack beside the calls that LuaJIT's source makes. The worker.
 *
 *   source:  lj_gc_step  gc_onestep  gc_sweep  lj_tab_free
 *   stack:   lj_gc_step      ?          ?          ?
 *
 * The interpreter is assembly, so what it calls is certain. A compiler may
 * inline the rest, so they get names only if no frame is missing or left over.
 */
#include "reading/probe/steps.h"

#include <lauxlib.h>

#include "base/pages.h"
#include "base/util.h"
#include "reading/probe/helper_names.h"
#include "reading/unwind/unwinder.h"

enum { FRAMES_MAX = 24, NAMES_MAX = 5, LARGE = 2000 };

/** Which call of the allocator after watch() counts. */
enum event { ANY, LARGE_BLOCK, LARGE_FREE, LARGE_SHRINK };

static const char set_up[] =
	"jit.off() jit.flush() watch = ...\n"
	"long, bytes = ('x'):rep(3000), ('x'):rep(400)\n"
	"function deep(n) return n > 0 and deep(n - 1) and true end\n"
	"function collect(step)\n"
	"  collectgarbage('setstepmul', 0) watch()\n"
	"  collectgarbage('restart') step()\n"
	"end\n"
	"function builtin() return (string.char(1)) end\n";

static const struct trial {
	const char *code;
	enum event event;
	/** Outermost first. The interpreter calls the first. */
	const char *names[NAMES_MAX];
} trials[] = {
	{"watch() kept = {}", ANY, {"lj_tab_new", "newtab", "lj_mem_newgco"}},
	{"watch() kept = {1}", ANY, {"lj_tab_dup", "newtab", "lj_mem_newgco"}},
	{"watch() kept = {bytes:byte(1, -1)}",
	 LARGE_BLOCK,
	 {"lj_tab_reasize", "lj_tab_resize"}},
	{"local t = {} watch() t.key = 1",
	 ANY,
	 {"lj_tab_newkey", "rehashtab", "lj_tab_resize"}},
	{"local t = {} watch() t[0.5] = 1", ANY, {"lj_meta_tset"}},
	{"watch() kept = long .. 'y'", LARGE_BLOCK, {"lj_meta_cat"}},
	{"watch() kept = long:sub(2)", LARGE_BLOCK, {"lj_str_new"}},
	{"watch() kept = function() end",
	 ANY,
	 {"lj_func_newL_gc", "func_newL", "lj_mem_newgco"}},
	{"local f = coroutine.wrap(deep) watch() f(200)",
	 LARGE_BLOCK,
	 {"lj_state_growstack", "resizestack"}},
	{"kept = {bytes:byte(1, -1)} kept = nil collect(builtin)",
	 LARGE_FREE,
	 {"lj_gc_step", "gc_onestep", "gc_sweep", "lj_tab_free"}},
	{"kept = long:sub(3) kept = nil collect(builtin)",
	 LARGE_FREE,
	 {"lj_gc_step", "gc_onestep", "gc_sweepstr"}},
	{"kept = coroutine.create(deep) coroutine.resume(kept, 200) "
	 "collect(builtin)",
	 LARGE_SHRINK,
	 {"lj_gc_step", "gc_onestep", "propagatemark", "resizestack"}},
	{"kept = long:sub(4) kept = nil collect(function() kept = {} end)",
	 LARGE_FREE,
	 {"lj_gc_step_fixtop"}},
};

/** Starts of functions, innermost first. */
struct chain {
	int count;
	uintptr_t functions[FRAMES_MAX];
	/** The last is the very one that the interpreter has called. */
	bool is_rooted;
};

static struct {
	const struct vm *vm;
	struct unwinder *unwinder;
	lua_Alloc allocate;
	enum event event;
	bool is_armed;
	struct chain chain;
} watcher;

static void *
watching_allocator(void *data, void *block, size_t old_size, size_t size);

static void
take_chain(struct chain *chain)
{
	struct unwinder *unwinder = watcher.unwinder;
	struct registers registers;
	registers_here(&registers);
	unwinder_begin(unwinder, PEEK_BY_SYSCALL);
	uintptr_t pc;
	while (!vm_code_contains(watcher.vm, pc = registers_pc(&registers))) {
		const struct object *object =
			object_find(&unwinder->objects, PEEK_BY_SYSCALL, pc);
		if (object == NULL || chain->count == FRAMES_MAX - 1 ||
		    unwind_step(PEEK_BY_SYSCALL,
				&unwinder_site(unwinder, object, pc)->rule,
				&registers) != UNWIND_STEPPED) {
			chain->count = 0;
			return;
		}
		uintptr_t start = helper_extent(pc).start;
		/* We may be linked into the same file as the VM. */
		if (start == (uintptr_t)watching_allocator)
			chain->count = 0;
		else if (start != 0)
			chain->functions[chain->count++] = start;
	}
	uintptr_t called = helper_branch_target(registers.value[REGISTER_PC] -
						ARCH_CALL_SIZE);
	chain->is_rooted = called != 0;
	/* It may have left by a tail call. */
	if (called != 0 &&
	    (chain->count == 0 || chain->functions[chain->count - 1] != called))
		chain->functions[chain->count++] = called;
}

static void *
watching_allocator(void *data, void *block, size_t old_size, size_t size)
{
	const bool happens[] = {[ANY] = true,
				[LARGE_BLOCK] = size >= LARGE,
				[LARGE_FREE] = old_size >= LARGE && size == 0,
				[LARGE_SHRINK] =
					old_size > size && size >= LARGE};
	if (watcher.is_armed && happens[watcher.event]) {
		watcher.is_armed = false;
		take_chain(&watcher.chain);
	}
	return watcher.allocate(data, block, old_size, size);
}

static int
watch(lua_State *L)
{
	(void)L;
	watcher.is_armed = true;
	return 0;
}

/** Empty if the event has not come. */
static struct chain
provoke(lua_State *L, const char *code, enum event event)
{
	watcher.chain = (struct chain){0};
	watcher.event = event;
	int top = lua_gettop(L);
	/* With no garbage and room on the stack, nothing else comes first. */
	if (luaL_loadstring(L, code) == 0) {
		lua_gc(L, LUA_GCCOLLECT, 0);
		lua_gc(L, LUA_GCSTOP, 0);
		lua_checkstack(L, LARGE);
		lua_pcall(L, 0, 0, 0);
	}
	watcher.is_armed = false;
	lua_settop(L, top);
	return watcher.chain;
}

static void
name_chain(struct chain chain, const char *const names[NAMES_MAX])
{
	if (!chain.is_rooted)
		return;
	helper_define(chain.functions[--chain.count], names[0]);
	const char *missing[NAMES_MAX];
	int count = 0;
	for (int i = 1; i < NAMES_MAX && names[i] != NULL; i++) {
		if (helper_address(names[i]) == 0)
			missing[count++] = names[i];
	}
	uintptr_t unnamed[FRAMES_MAX];
	int unnamed_count = 0;
	while (chain.count-- > 0) {
		if (helper_at(chain.functions[chain.count]) == NULL)
			unnamed[unnamed_count++] = chain.functions[chain.count];
	}
	for (int i = 0; count == unnamed_count && i < count; i++)
		helper_define(unnamed[i], missing[i]);
}

static int
run_trials(lua_State *L)
{
	/* Unless it is inlined, a string and a table's part end in one
	 * function. */
	struct chain string = provoke(L, "watch() kept = long:sub(9)",
				      LARGE_BLOCK),
		     table = provoke(L, "local t = {} watch() t.key = 1", ANY);
	if (string.count > 0 && table.count > 0 &&
	    string.functions[0] == table.functions[0])
		helper_define(string.functions[0], "lj_mem_realloc");
	for (size_t i = 0; i < lengthof(trials); i++)
		name_chain(provoke(L, trials[i].code, trials[i].event),
			   trials[i].names);
	/* The matcher calls itself for each `?`, and then builds a message. */
	struct chain matcher =
		provoke(L, "watch() pcall(string.find, 'aaa', 'a?a?a?%')", ANY);
	for (int i = 2; i < matcher.count; i++) {
		if (matcher.functions[i] == matcher.functions[i - 1] &&
		    matcher.functions[i] == matcher.functions[i - 2])
			helper_define(matcher.functions[i], "match");
	}
	return 0;
}

void
helpers_learn_from_stacks(lua_State *scratch, const struct vm *vm)
{
	if (luaL_loadstring(scratch, set_up) != 0)
		lua_error(scratch);
	lua_pushcfunction(scratch, watch);
	lua_call(scratch, 1, 0);
	watcher.vm = vm;
	watcher.unwinder = pages_map(sizeof(*watcher.unwinder));
	if (watcher.unwinder == NULL)
		return;
	void *data;
	watcher.allocate = lua_getallocf(scratch, &data);
	lua_setallocf(scratch, watching_allocator, data);
	lua_pushcfunction(scratch, run_trials);
	int status = lua_pcall(scratch, 0, 0, 0);
	/* The VM gives its arena back only if it finds its own allocator. */
	lua_setallocf(scratch, watcher.allocate, data);
	pages_unmap(watcher.unwinder, sizeof(*watcher.unwinder));
	if (status != 0)
		lua_error(scratch);
}
