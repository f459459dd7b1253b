/*
 * Finds fields of the global state by watching it in known situations. Each
 * must have exactly one candidate left. Runs at the first require.
 */
#include "reading/probe/steps.h"

#include <lauxlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/pages.h"
#include "reading/vm/trace.h"

/* The compiler's state follows the global one, in the same block. */
enum {
	STEP = 4,
	GLOBAL_BYTES = 1024,
	BLOCK_BYTES = 2048,
	STATE_COUNT_MAX = 16
};

typedef uint8_t state_copy[BLOCK_BYTES + sizeof(uint64_t)];

static struct {
	struct vm *vm;
	uintptr_t coroutine;
	lua_Alloc allocate;
	/** Filled at the next call of the allocator, if not NULL. */
	uint8_t *wanted;
	bool wants_trace;
	state_copy in_c, in_gc, on_trace;
	bool is_not_current[GLOBAL_BYTES / STEP];
} trial;

static void
copy_state(uint8_t *copy)
{
	memcpy(copy, (const void *)trial.vm->global, sizeof(state_copy));
}

static uintptr_t
copied_reference(const uint8_t *copy, size_t offset)
{
	uintptr_t reference = 0;
	memcpy(&reference, copy + offset, trial.vm->layout.shape.reference);
	return reference;
}

/** The state that the word would mean, if it were the VM's. */
static uint32_t
copied_state(const uint8_t *copy, size_t offset)
{
	return ~(uint32_t)copied_reference(copy, offset);
}

static void *
watching_allocator(void *data, void *block, size_t old_size, size_t size)
{
	const struct vm *vm = trial.vm;
	/* Only frees: Tarantool leaves the GC's state to move a stack. */
	bool is_time = trial.wants_trace
			       ? *(const int32_t *)(vm->global +
						    vm->layout.vmstate) >= 0
			       : size == 0;
	if (trial.wanted != NULL && is_time) {
		copy_state(trial.wanted);
		trial.wanted = NULL;
	}
	return trial.allocate(data, block, old_size, size);
}

/** Runs a chunk, with `argument`, under the watching allocator. */
static bool
run_watched(lua_State *L, const char *source, lua_CFunction argument)
{
	if (luaL_loadstring(L, source) != 0)
		return false;
	lua_pushcfunction(L, argument);
	void *data;
	trial.allocate = lua_getallocf(L, &data);
	lua_setallocf(L, watching_allocator, data);
	int status = lua_pcall(L, 1, 1, 0);
	lua_setallocf(L, trial.allocate, data);
	return status == 0;
}

/** The only offset that fits, or 0. */
static uint16_t
only_offset(size_t end, bool (*fits)(size_t offset))
{
	uint16_t found = 0;
	for (size_t offset = STEP; offset < end; offset += STEP) {
		if (!fits(offset))
			continue;
		if (found != 0)
			return 0;
		found = offset;
	}
	return found;
}

static int
note_current_coroutine(lua_State *L)
{
	copy_state(trial.in_c);
	for (size_t offset = 0; offset < GLOBAL_BYTES; offset += STEP)
		trial.is_not_current[offset / STEP] |=
			copied_reference(trial.in_c, offset) != (uintptr_t)L;
	if (lua_toboolean(L, 1)) {
		/* The collector calls the allocator only if it has garbage. */
		lua_newtable(L);
		lua_pop(L, 1);
		trial.wanted = trial.in_gc;
		lua_gc(L, LUA_GCCOLLECT, 0);
	}
	return 0;
}

static bool
is_current_coroutine(size_t offset)
{
	return !trial.is_not_current[offset / STEP];
}

static bool
is_vmstate(size_t offset)
{
	uint32_t in_c = copied_state(trial.in_c, offset);
	return in_c < STATE_COUNT_MAX &&
	       copied_state(trial.in_gc, offset) == in_c + 1;
}

static bool
is_jit_base(size_t offset)
{
	return copied_reference(trial.in_c, offset) == 0 &&
	       frame_is_in_stack(trial.vm, trial.coroutine,
				 copied_reference(trial.on_trace, offset));
}

static bool
is_trace_array(size_t offset)
{
	/* The first trace has been made, in an array of the smallest size. */
	uint32_t size = ~copied_state(
		trial.on_trace, offset + 12 < BLOCK_BYTES ? offset + 12 : 0);
	if (offset % 8 != 0 || size < 2 || size > STATE_COUNT_MAX)
		return false;
	struct vm vm = *trial.vm;
	vm.layout.traces = offset;
	return trace_by_number(&vm, 1) != 0;
}

bool
may_compile(void)
{
	enum { PAGE = 4096 };
	void *page = pages_map(PAGE);
	bool is_allowed = page != NULL &&
			  mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0;
	pages_unmap(page, PAGE);
	return is_allowed;
}

static const char *
probe_traces(lua_State *L, struct vm *vm)
{
	static const char compiled_loop[] =
		"if not jit.status() then return false end\n"
		"collectgarbage('stop')\n"
		"for _ = 1, 200 do kept = {} end\n"
		"local info = require('jit.util').tracemc\n"
		"return info(1) and select(2, info(1))\n";
	trial.wanted = trial.on_trace;
	trial.wants_trace = true;
	if (!run_watched(L, compiled_loop, note_current_coroutine))
		return "the trial of its compiler failed";
	if (lua_isboolean(L, -1))
		return NULL;
	struct vm_layout *layout = &vm->layout;
	vm->mode = peek_claim_copies();
	layout->jit_base = only_offset(GLOBAL_BYTES, is_jit_base);
	layout->traces = only_offset(BLOCK_BYTES, is_trace_array);
	peek_release_copies(vm->mode);
	vm->mode = PEEK_BY_SYSCALL;
	uintptr_t trace = trace_by_number(vm, 1);
	/* Some builds give the address in 32 bits only. */
	if (layout->jit_base == 0 || trace == 0 ||
	    (uint32_t)VM_GET(64, vm, trace, trace.code) !=
		    (uint32_t)(int64_t)lua_tonumber(L, -1))
		return "its traces were not found";
	/* The first snapshot has a code offset of 0, or a count of slots. */
	layout->snapshots_know_code =
		peek16(vm->mode, VM_GET(64, vm, trace, trace.snapshots) + 6) ==
		0;
	probe_helpers(L, vm);
	return NULL;
}

const char *
probe_state(lua_State *scratch, struct vm *vm)
{
	/* Nothing allocates between the switches, which other fields follow. */
	static const char switching[] =
		"local note = ...\n"
		"local function body() while true do note() coroutine.yield() "
		"end end\n"
		"local first, second = coroutine.wrap(body), "
		"coroutine.wrap(body)\n"
		"first() second() note() first() second()\n"
		"note(true)\n";
	trial.vm = vm;
	trial.coroutine = (uintptr_t)scratch;
	if (!run_watched(scratch, switching, note_current_coroutine))
		return "the trial of its coroutines failed";
	struct vm_layout *layout = &vm->layout;
	layout->current_coroutine =
		only_offset(GLOBAL_BYTES, is_current_coroutine);
	layout->vmstate = only_offset(GLOBAL_BYTES, is_vmstate);
	if (layout->current_coroutine == 0 || layout->vmstate == 0)
		return "its state was not found";
	layout->state_gc = copied_state(trial.in_gc, layout->vmstate);
	return may_compile() ? probe_traces(scratch, vm) : NULL;
}
