/* Finds and reads fields of the compiler's state. Any thread. */
#include "sources/jit/settings.h"

#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <string.h>

#include "sources/jit/reasons.h"

enum { STATE_WORDS = 2048, PENALTY_SLOTS = 64, FLAG_ON = 1 };

/** From the global state, which the compiler's follows; 0 if not found. */
static struct {
	uint16_t flags, maxtrace, maxmcode, penalties;
} offsets;

/** Runs the source, and copies all up to the dispatch table. */
static size_t
state_after(lua_State *L, const struct vm *vm, const char *source,
	    uint32_t words[STATE_WORDS])
{
	if (luaL_loadstring(L, source) != 0)
		lua_error(L);
	lua_call(L, 0, 1);
	size_t count = MIN(vm->layout.dispatch / sizeof(*words), STATE_WORDS);
	peek_bytes(vm->mode, words, vm->global, count * sizeof(*words));
	return count;
}

/** Notes a candidate. Two of them are as good as none. */
static void
consider(uint16_t *offset, int *candidate_count, size_t word, bool fits)
{
	if (fits)
		*offset =
			(*candidate_count)++ == 0 ? word * sizeof(uint32_t) : 0;
}

static void
find_settings(lua_State *L, const struct vm *vm)
{
	static uint32_t off[STATE_WORDS], on[STATE_WORDS], again[STATE_WORDS];
	size_t count = state_after(L, vm, "jit.off()", off);
	state_after(
		L, vm,
		"jit.on() jit.opt.start('maxtrace=54321', 'maxmcode=54322')",
		on);
	state_after(L, vm, "jit.off()", again);
	int found[3] = {0};
	for (size_t i = 0; i < count; i++) {
		consider(&offsets.flags, &found[0], i,
			 off[i] > UINT16_MAX && (off[i] & FLAG_ON) == 0 &&
				 on[i] == (off[i] | FLAG_ON) &&
				 again[i] == off[i]);
		consider(&offsets.maxtrace, &found[1], i, on[i] == 54321);
		consider(&offsets.maxmcode, &found[2], i, on[i] == 54322);
	}
}

/** A slot is an instruction's address, a count and a reason. */
static void
find_penalties(lua_State *L, const struct vm *vm)
{
	/* It fails while it is recorded, so no executable memory is needed. */
	static const char failing_loop[] =
		"local function fail()\n"
		"  for _ = 1, 100 do kept = function() end end\n"
		"end\n"
		"jit.on() jit.opt.start('hotloop=40') fail() jit.off()\n"
		"return fail";
	static uint32_t words[STATE_WORDS];
	size_t count = state_after(L, vm, failing_loop, words);
	uintptr_t proto =
		proto_of_function(vm, (uintptr_t)lua_topointer(L, -1));
	size_t step = vm->layout.shape.reference / sizeof(*words);
	int found = 0;
	for (size_t i = 0; i + step < count; i += step) {
		uintptr_t address = 0;
		memcpy(&address, &words[i], vm->layout.shape.reference);
		consider(&offsets.penalties, &found, i,
			 words[i + step] >> 16 == REASON_BYTECODE &&
				 proto_contains(vm, proto, address));
	}
}

static int
find_all(lua_State *L)
{
	struct vm *vm = lua_touserdata(L, 1);
	vm->global = VM_REF(vm, (uintptr_t)L, coroutine.global);
	luaL_openlibs(L);
	find_settings(L, vm);
	find_penalties(L, vm);
	return 0;
}

static const struct vm_layout *_Atomic probed_layout;

static void
probe_once(void)
{
	lua_State *L = luaL_newstate();
	if (L == NULL)
		return;
	lua_cpcall(L, find_all, &(struct vm){.layout = *probed_layout});
	lua_close(L);
}

void
compiler_probe(const struct vm_layout *layout)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	probed_layout = layout;
	pthread_once(&once, probe_once);
}

static uint32_t
read_field(const struct vm *vm, uint16_t offset, uint32_t otherwise)
{
	return offset != 0 ? peek32(vm->mode, vm->global + offset) : otherwise;
}

struct compiler_settings
compiler_settings(const struct vm *vm)
{
	return (struct compiler_settings){
		(read_field(vm, offsets.flags, FLAG_ON) & FLAG_ON) != 0,
		read_field(vm, offsets.maxtrace, 0),
		read_field(vm, offsets.maxmcode, 0)};
}

int
compiler_penalty(const struct vm *vm, uintptr_t instruction)
{
	size_t width = vm->layout.shape.reference;
	for (size_t i = 0; offsets.penalties != 0 && i < PENALTY_SLOTS; i++) {
		uintptr_t slot = vm->global + offsets.penalties + i * 2 * width;
		if (vm_reference(vm, slot) == instruction)
			return peek16(vm->mode,
				      slot + width + sizeof(uint16_t));
	}
	return -1;
}
