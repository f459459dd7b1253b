/*
 * Finds the VM's helpers by compiling a loop that calls each. Runs at the first
 * require.
 */
#include "reading/probe/steps.h"

#include <lauxlib.h>

#include "base/util.h"
#include "reading/unwind/machine_code.h"
#include "reading/vm/trace.h"

static uint32_t
latest_trace(const struct vm *vm, uint32_t known)
{
	while (trace_by_number(vm, known + 1) != 0)
		known++;
	return known;
}

/** The first or the last helper that a trace calls, or 0. */
static uintptr_t
called_helper(const struct vm *vm, uint32_t number, bool wants_first)
{
	uintptr_t trace = trace_by_number(vm, number), found = 0;
	uintptr_t code = VM_GET(64, vm, trace, trace.code),
		  end = code + VM_GET(32, vm, trace, trace.code_size);
	struct code_operation operation;
	for (; code_next_operation(vm->mode, code, end, &operation);
	     code = operation.start + 1) {
		if (operation.kind != CODE_CALL ||
		    !work_is_helper(vm, operation.target))
			continue;
		found = operation.target;
		if (wants_first)
			break;
	}
	return found;
}

void
probe_helpers(lua_State *scratch, struct vm *vm)
{
	static const char *const loops[] = {
		[WORK_NEW_TABLE] = "for _ = 1, 99 do kept = {} end",
		[WORK_COPY_TABLE] = "for _ = 1, 99 do kept = {1} end",
		[WORK_NEW_KEY] = "kept = {} for i = 1, 99 do kept[-i] = i end",
		[WORK_NEW_STRING] = "for i = 1, 99 do kept = 'a' .. i end",
		[WORK_NEW_CDATA] = "for i = 1, 99 do kept = 1LL + i end",
	};
	/* Saves a system call for each byte of code. */
	struct vm reader = *vm;
	uint32_t number = latest_trace(vm, 1);
	for (size_t work = 0; work < lengthof(loops); work++) {
		bool has_run = luaL_dostring(scratch, loops[work]) == 0;
		reader.mode = peek_claim_copies();
		uint32_t before = number;
		number = latest_trace(&reader, before);
		bool is_compiled = has_run && number == before + 1;
		if (is_compiled)
			vm->layout.helpers[work] =
				called_helper(&reader, number, false);
		/* A trace that allocates begins with a collector step. */
		if (is_compiled && work == WORK_NEW_TABLE)
			vm->layout.helpers[WORK_COLLECT] =
				called_helper(&reader, number, true);
		peek_release_copies(reader.mode);
	}
}
