/* Maps the interpreter's code and native frame. Runs at the first require. */
#include "probe/code.h"

#include "unwind/cfi.h"
#include "unwind/object.h"
#include "vm/interpreter.h"

enum { GLOBAL_WORDS = 1024, OPCODE_COUNT_MIN = 90 };

static uintptr_t interpreter_address;

static int
called_from_interpreter(lua_State *L)
{
	(void)L;
	interpreter_address = (uintptr_t)__builtin_return_address(0);
	return 0;
}

/** One unwind entry covers the whole interpreter. */
static bool
find_interpreter(struct vm *vm)
{
	static struct object object;
	uintptr_t pc = interpreter_address;
	peek_forget_copies();
	while (object_next(&object, PEEK_BY_COPY)) {
		if (pc < object.code_start || pc >= object.code_end)
			continue;
		struct cfi_rule rule;
		struct cfi_function code;
		cfi_find(PEEK_BY_COPY, object.frame_index, pc, &rule, &code);
		vm->layout.code_start = code.start;
		vm->layout.code_end = code.end;
		vm->layout.c_frame_size = rule.offset;
		return rule.kind == CFI_OFFSET && rule.offset <= UINT8_MAX;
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

const char *
probe_code(lua_State *scratch, struct vm *vm)
{

	lua_pushcfunction(scratch, called_from_interpreter);
	lua_call(scratch, 0, 0);
	if (!find_interpreter(vm))
		return "its interpreter has no unwind entry";
	if (!find_dispatch(scratch, vm))
		return "its dispatch table was not found";
	interpreter_probe(vm);
	return NULL;
}
