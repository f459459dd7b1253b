/* Finds the layout of the host's VM. Runs once, at the first require. */
#include "reading/probe/probe.h"

#include <dlfcn.h>
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <string.h>

#include "base/util.h"
#include "reading/probe/steps.h"
#include "reading/unwind/cfi.h"
#include "reading/unwind/object.h"
#include "reading/vm/builtins.h"
#include "reading/vm/c_frame.h"
#include "reading/vm/interpreter.h"

static struct vm probed;
static struct error failure = {ENOTSUP, "the module is not loaded"};

/* Each step returns NULL, or the reason for which it has failed. */

static const char *
probe_shape(lua_State *L, struct vm *vm)
{
	/* The global state has the allocator and its argument early on. */
	void *argument;
	uintptr_t allocator[2] = {(uintptr_t)lua_getallocf(L, &argument)},
		  found[16];
	allocator[1] = (uintptr_t)argument;
	const struct vm_shape *shapes[] = {&vm_shape_gc64, &vm_shape_gc32};
	for (int i = 0; i < 2; i++) {
		vm->layout.shape = *shapes[i];
		vm->global = VM_REF(vm, (uintptr_t)L, coroutine.global);
		peek_bytes(PEEK_BY_SYSCALL, found, vm->global, sizeof(found));
		const char *place = memmem(found, sizeof(found), allocator,
					   sizeof(allocator));
		if (place != NULL) {
			vm->layout.allocator = place - (const char *)found;
			return NULL;
		}
	}
	bool may_peek = peek64(PEEK_BY_SYSCALL, (uintptr_t)allocator) != 0;
	return may_peek ? "it is not a known LuaJIT"
			: "process_vm_readv is forbidden";
}

static const char *
probe_objects(lua_State *L, struct vm *vm)
{
	static const char source[] = "return 'a chunk of a telling length'";
	if (luaL_loadbuffer(L, source, strlen(source), source) != 0)
		lua_error(L);
	struct lua_frame chunk;
	if (!frame_from_function(vm, (uintptr_t)lua_topointer(L, -1), &chunk) ||
	    chunk.proto == 0)
		return "functions have an unknown layout";
	/* A chunk's header is the fourth: that of a vararg function. */
	vm->layout.opcode_function =
		peek8(vm->mode, proto_code(vm, chunk.proto)) - 3;
	uintptr_t string = VM_REF(vm, chunk.proto, proto.chunk);
	lua_pushstring(L, source);
	uintptr_t header = (uintptr_t)lua_tostring(L, -1) - string;
	for (uintptr_t at = 8; header <= 32 && at < header; at += 4) {
		if (peek32(vm->mode, string + at) == strlen(source))
			vm->layout.string_length = at;
	}
	vm->layout.string_bytes = header;
	return vm->layout.string_length != 0 ? NULL
					     : "strings have an unknown layout";
}

enum { GLOBAL_WORDS = 1024, OPCODE_COUNT_MIN = 90 };

static uintptr_t interpreter_address;
static struct object vm_object;

static int
called_from_interpreter(lua_State *L)
{
	(void)L;
	interpreter_address = (uintptr_t)__builtin_return_address(0);
	return 0;
}

bool
vm_bound_interpreter(struct vm *vm, enum peek_mode mode, uintptr_t frame_index,
		     uintptr_t pc)
{
	struct cfi_rule rule;
	struct cfi_function code;
	cfi_find(mode, frame_index, pc, &rule, &code);
	vm->layout.code_start = code.start;
	vm->layout.code_end = code.end;
	vm->layout.c_frame_size = rule.offset;
	return rule.kind == CFI_OFFSET && rule.offset <= UINT8_MAX;
}

static bool
find_interpreter(struct vm *vm, enum peek_mode mode)
{
	uintptr_t pc = interpreter_address;
	while (object_next(&vm_object, mode)) {
		if (pc >= vm_object.code_start && pc < vm_object.code_end)
			return vm_bound_interpreter(vm, mode,
						    vm_object.frame_index, pc);
	}
	return false;
}

/** `assert` is the first built-in; the dispatch table has its address. */
static bool
find_dispatch(lua_State *L, struct vm *vm)
{
	static uintptr_t words[GLOBAL_WORDS];
	size_t count = GLOBAL_WORDS;
	while (count > 0 &&
	       !peek_bytes(vm->mode, words, vm->global, count * sizeof(*words)))
		count -= 64;
	lua_getglobal(L, "assert");
	size_t opcode =
		peek8(vm->mode, VM_REF(vm, (uintptr_t)lua_topointer(L, -1),
				       function.code));
	size_t run = 0;
	for (size_t i = 0; i < count && opcode >= OPCODE_COUNT_MIN; i++) {
		run = vm_code_contains(vm, words[i]) ? run + 1 : 0;
		if (run > opcode) {
			vm->layout.dispatch = (i - opcode) * sizeof(*words);
			vm->layout.builtins_start = words[i];
			return true;
		}
	}
	return false;
}

/** Maps the interpreter's code and native frame. */
static const char *
probe_code(lua_State *scratch, struct vm *vm)
{
	lua_pushcfunction(scratch, called_from_interpreter);
	lua_call(scratch, 0, 0);
	enum peek_mode mode = peek_claim_copies();
	bool is_found = find_interpreter(vm, mode);
	peek_release_copies(mode);
	if (!is_found)
		return "its interpreter has no unwind entry";
	if (!find_dispatch(scratch, vm))
		return "its dispatch table was not found";
	interpreter_probe(vm);
	return NULL;
}

/** Where that function of OpenResty's LuaJIT keeps its pointer, or 0. */
static uint8_t
probe_host_data(lua_State *L, struct vm *vm, const char *setter)
{
	enum { THREAD_BYTES = 128 };
	void (*set)(lua_State *, void *) =
		(void (*)(lua_State *, void *))dlsym(RTLD_DEFAULT, setter);
	if (set == NULL)
		return 0;
	uint8_t found = 0;
	set(L, vm);
	for (int at = 0; at < THREAD_BYTES; at += sizeof(void *)) {
		if (peek64(vm->mode, (uintptr_t)L + at) == (uintptr_t)vm)
			found = at;
	}
	set(L, NULL);
	return found;
}

/** Only labels and the heap need these, so a miss is no failure. */
static const char *
probe_extras(lua_State *L, struct vm *vm)
{
	enum { GLOBAL_BYTES = 256, WHITES = 3, FIXED = 0x20 };
	uint8_t before[GLOBAL_BYTES], after[GLOBAL_BYTES];
	bool is_not_white[GLOBAL_BYTES] = {0};
	for (int trial = 0; trial < 4; trial++) {
		peek_bytes(vm->mode, before, vm->global, sizeof(before));
		lua_gc(L, LUA_GCCOLLECT, 0);
		peek_bytes(vm->mode, after, vm->global, sizeof(after));
		for (int at = 0; trial > 0 && at < GLOBAL_BYTES; at++)
			is_not_white[at] |=
				(before[at] ^ after[at]) != WHITES ||
				(after[at] & ~WHITES) != FIXED;
	}
	const bool *white = memchr(is_not_white, false, sizeof(is_not_white));
	vm->layout.gc_white = white != NULL ? white - is_not_white : 0;
	probe_heap(L, vm);

	vm->layout.coroutine_request = probe_host_data(L, vm, "lua_setexdata");
	vm->layout.coroutine_host_data =
		probe_host_data(L, vm, "lua_setexdata2");
	return NULL;
}

static const char known_program[] = "local check = ...\n"
				    "local function inner(...) check() end\n"
				    "local function outer()\n"
				    "  table.sort({1, 2}, function()\n"
				    "    assert(pcall(inner, 1))\n"
				    "  end)\n"
				    "end\n"
				    "outer()\n";

/** The current lines of the frames in check(); 0 stands for a C function. */
static const uint32_t known_lines[] = {0, 2, 0, 5, 0, 4, 8, 0};

static int
check_known_stack(lua_State *L)
{
	enum { DEPTH = lengthof(known_lines) };
	struct vm reader = probed, *vm = &reader;
	reader.mode = peek_claim_copies();
	uintptr_t coroutine = (uintptr_t)L;
	struct lua_frame frames[DEPTH + 1];
	struct frame_list list = {frames, 0, DEPTH + 1};
	bool matches =
		c_frame_coroutine(vm, c_frame_innermost(vm, coroutine)) ==
			coroutine &&
		frames_walk(vm, coroutine,
			    VM_GET(64, vm, coroutine, coroutine.base), 0,
			    &list) &&
		list.count == DEPTH;
	for (int i = 0; matches && i < DEPTH; i++)
		matches = proto_line(vm, frames[i].proto, frames[i].pc) ==
			  known_lines[i];
	peek_release_copies(reader.mode);
	lua_pushboolean(L, matches);
	lua_setglobal(L, "matches");
	return 0;
}

static const char *
probe_known_stack(lua_State *L, struct vm *vm)
{
	if (luaL_loadstring(L, known_program) != 0)
		lua_error(L);
	lua_pushcfunction(L, check_known_stack);
	lua_call(L, 1, 0);
	lua_getglobal(L, "matches");
	if (!lua_toboolean(L, -1))
		return "a known stack did not read as it should";
	/* The layout holds, so reads of live objects need no system call. */
	vm->mode = PEEK_BY_LOAD;
	return NULL;
}

static void
define_builtin(const struct vm *vm, uintptr_t function, const char *name)
{
	struct lua_frame frame;
	if (frame_from_function(vm, function, &frame))
		builtin_define(frame.id, name);
}

#define UNREADABLE "cannot read this VM: %s"

static int
probe_all(lua_State *L)
{
	static const char *(*const steps[])(lua_State *, struct vm *) = {
		probe_shape, probe_objects,     probe_code,
		probe_state, probe_known_stack, probe_extras};
	luaL_openlibs(L);
	for (size_t i = 0; i < lengthof(steps); i++) {
		/* Not raised: an error kills a VM with no unwind rules. */
		const char *reason = steps[i](L, &probed);
		if (reason != NULL) {
			error_set(&failure, ENOTSUP, UNREADABLE, reason);
			return 0;
		}
	}
	builtins_visit(L, &probed, define_builtin);
	helpers_prepare(&probed, &vm_object);
	return 0;
}

static void
probe_once(void)
{
	if (!ARCH_READS_STACKS) {
		error_set(&failure, ENOTSUP,
			  "only " ARCH_READABLE " VMs can be read");
		return;
	}
	lua_State *L = luaL_newstate();
	if (L == NULL) {
		error_set(&failure, ENOMEM, "cannot create a scratch VM");
		return;
	}
	failure.code = 0;
	if (lua_cpcall(L, probe_all, NULL) != 0)
		error_set(&failure, ENOTSUP, UNREADABLE, lua_tostring(L, -1));
	lua_close(L);
}

void
vm_probe(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, probe_once);
}

const struct vm_layout *
vm_probed_layout(struct error *error)
{
	if (failure.code == 0)
		return &probed.layout;
	*error = failure;
	return NULL;
}
