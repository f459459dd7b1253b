/* Tells kinds of work in bytecode and in machine code. Signal-safe. */
#include "reading/vm/work.h"

#include "base/util.h"
#include "reading/unwind/machine_code.h"
#include "reading/vm/builtins.h"

enum {
	PLAIN = WORK_BIT(WORK_OTHER),
	HELPED = PLAIN | WORK_BIT(WORK_OTHER_HELPER),
	/* Helpers hand some of their work to libc and libm. */
	LIBRARY = HELPED | WORK_BIT(WORK_FOREIGN_CALL),
	CODE_SCAN_MAX = 4096,
};

static work_set
work_of_arithmetic(uint8_t op)
{
	static const work_set operators[] = {
		WORK_BIT(WORK_ADD), WORK_BIT(WORK_ADD), WORK_BIT(WORK_MULTIPLY),
		WORK_BIT(WORK_DIVIDE),
		/* a % b is a - floor(a / b) * b, or a helper for integers. */
		WORK_BIT(WORK_ADD) | WORK_BIT(WORK_MULTIPLY) |
			WORK_BIT(WORK_DIVIDE) | HELPED};
	return PLAIN |
	       operators[(op - OP_FIRST_ARITHMETIC) % lengthof(operators)];
}

work_set
work_of_instruction(struct instruction instruction)
{
	uint8_t op = instruction.op;
	if (op >= OP_FIRST_ARITHMETIC && op < OP_POWER)
		return work_of_arithmetic(op);
	if (op == OP_SET_GLOBAL || (op >= OP_FIRST_SET && op <= OP_LAST_SET))
		return PLAIN | WORK_BIT(WORK_NEW_KEY);
	switch (op) {
	case OP_NEW_TABLE:
		return PLAIN | WORK_BIT(WORK_NEW_TABLE);
	case OP_COPY_TABLE:
		return PLAIN | WORK_BIT(WORK_COPY_TABLE);
	case OP_CONCATENATE:
		return HELPED | WORK_BIT(WORK_NEW_STRING);
	case OP_POWER:
		return LIBRARY;
	case OP_LENGTH:
	case OP_CALL_NEXT:
		return HELPED;
	case OP_MOVE:
		return 0;
	default:
		return op > OP_CONCATENATE && op <= OP_GET_UPVALUE ? 0 : PLAIN;
	}
}

work_set
work_of_builtin(unsigned id)
{
	/* By the start of the name; the first that fits counts. */
	static const struct {
		char start[14];
		work_set work;
	} builtins[] = {
		{"math.sqrt", PLAIN | WORK_BIT(WORK_ROOT)},
		{"math.abs", PLAIN},
		{"math.ceil", PLAIN},
		{"math.floor", PLAIN},
		{"math.max", PLAIN},
		{"math.min", PLAIN},
		{"math.", LIBRARY},
		{"bit.", PLAIN},
		{"string.byte", PLAIN},
		{"string.sub", HELPED},
		{"string.", LIBRARY | WORK_BIT(WORK_NEW_STRING)},
		{"table.concat", HELPED | WORK_BIT(WORK_NEW_STRING)},
		{"table.insert", HELPED | WORK_BIT(WORK_NEW_KEY)},
		{"table.new", HELPED | WORK_BIT(WORK_NEW_TABLE)},
		{"ffi.new", LIBRARY | WORK_BIT(WORK_NEW_CDATA)},
		{"assert", PLAIN},

		{"getmetatable", PLAIN},
		{"ipairs", PLAIN},
		{"next", HELPED},
		{"pairs", PLAIN},
		{"rawget", PLAIN},
		{"select", PLAIN},
		{"setmetatable", PLAIN},
		{"tonumber", HELPED},
		{"tostring", HELPED},
		{"type", PLAIN},
	};
	const char *name = builtin_name(id);
	for (size_t i = 0; name != NULL && i < lengthof(builtins); i++) {
		const char *start = builtins[i].start;
		size_t at = 0;
		while (start[at] != '\0' && start[at] == name[at])
			at++;
		if (start[at] == '\0')
			return builtins[i].work;
	}
	return WORK_ANY;
}

static enum work
work_of_operation(const struct vm *vm, struct code_operation operation)
{
	if (operation.kind != CODE_CALL)
		return WORK_ADD + (operation.kind - CODE_ADD);
	for (int i = 0; i < VM_HELPER_COUNT; i++) {
		if (operation.target == vm->layout.helpers[i])
			return i;
	}
	return work_is_helper(vm, operation.target) ? WORK_OTHER_HELPER
						    : WORK_FOREIGN_CALL;
}

struct work_tally
work_tally(const struct vm *vm, uintptr_t start, uintptr_t end,
	   uintptr_t address, bool is_call)
{
	struct work_tally tally = {.current = is_call ? WORK_FOREIGN_CALL
						      : WORK_OTHER};
	/* Counts of a part would match the wrong bytecode. */
	bool is_whole = end - start <= CODE_SCAN_MAX;
	struct code_operation operation;
	for (uintptr_t at = is_whole ? start : address - ARCH_CALL_SIZE;
	     code_next_operation(vm->mode, at, is_whole ? end : address,
				 &operation);
	     at = operation.start + 1) {
		enum work work = work_of_operation(vm, operation);
		bool is_passed = operation.start < address;
		/* A signal comes after the instruction that took the time. */
		if (is_call ? operation.kind == CODE_CALL &&
				      operation.end == address + 1
			    : work < WORK_COUNTED && operation.end == address)
			tally.current = work;
		if (is_whole && work < WORK_COUNTED) {
			tally.total[work]++;
			tally.passed[work] += is_passed;
		}
	}
	return tally;
}
