/* Recognizes x86-64 instructions. Signal-safe. */
#include "reading/unwind/machine_code.h"

#include <string.h>

#include "base/util.h"
#include "reading/vm/interpreter.h"

bool
code_follows_call(enum peek_mode mode, uintptr_t address)
{
	/* An indirect call is ff /2, of 2 to 7 bytes. */
	for (int size = 2; size <= 7; size++) {
		if ((peek16(mode, address - size) & 0x38ff) == 0x10ff)
			return true;
	}
	return peek8(mode, address - ARCH_CALL_SIZE) == 0xe8;
}

/** The operand of `sub rsp`. */
uint32_t
code_local_bytes(enum peek_mode mode, uintptr_t function)
{
	enum { PROLOGUE_SIZE_MAX = 64 };
	for (uintptr_t at = function; at < function + PROLOGUE_SIZE_MAX; at++) {
		uint32_t opcode = peek32(mode, at) & 0xffffff;
		if (opcode == 0xec8348)
			return peek8(mode, at + 3);
		if (opcode == 0xec8148)
			return peek32(mode, at + 3);
	}
	return 0;
}

uintptr_t
code_guard_target(enum peek_mode mode, uintptr_t address)
{
	enum { REACH = 1 << 26 };
	if ((peek16(mode, address) & 0xf0ff) != 0x800f)
		return 0;
	int32_t distance = (int32_t)peek32(mode, address + 2);
	return distance >= -REACH && distance <= REACH
		       ? address + ARCH_GUARD_SIZE + distance
		       : 0;
}

/** A stub pushes its number, and jumps or runs into a second push. */
int
code_exit_number(enum peek_mode mode, uintptr_t address)
{
	enum { PUSH_BYTE = 0x6a, SHORT_JUMP = 0xeb };
	uint32_t stub = peek32(mode, address);
	uint8_t after = stub >> 16;
	bool is_stub = (uint8_t)stub == PUSH_BYTE &&
		       (after == SHORT_JUMP || after == PUSH_BYTE);
	return is_stub ? (uint8_t)(stub >> 8) : -1;
}

bool
trace_code_stores_base(const struct vm *vm, uintptr_t start, uintptr_t end)
{
	enum { STORE = 0x89, OPERAND_SIZE = 4, SCAN_MAX = 2048 };
	/* With GC64 it is relative to r14; without, absolute, a byte later. */
	bool is_gc64 = vm->layout.shape.is_gc64;
	uint32_t operand =
		vm->layout.jit_base +
		(is_gc64 ? -(uintptr_t)vm->layout.dispatch : vm->global);
	size_t opcode_size = is_gc64 ? 2 : 3;
	for (uintptr_t at = MAX(start + opcode_size, end - SCAN_MAX);
	     at + OPERAND_SIZE <= end; at++) {
		if (peek32(vm->mode, at) == operand &&
		    peek8(vm->mode, at - opcode_size) == STORE)
			return true;
	}
	return false;
}

/** From the ModRM byte, which is the lowest of `bytes`. */
static size_t
operand_size(uint64_t bytes)
{
	unsigned mode = (bytes >> 6) & 3, base = bytes & 7;
	if (mode == 3)
		return 1;
	bool has_index = base == 4;
	if (has_index)
		base = (bytes >> 8) & 7;
	bool is_far = mode == 2 || (mode == 0 && base == 5);
	return 1 + has_index + (is_far ? 4 : mode);
}

/** An operation on doubles is f2, perhaps a REX prefix, 0f and the opcode. */
static bool
read_arithmetic(uint64_t bytes, struct code_operation *operation)
{
	size_t prefixes = (bytes & 0xf000) == 0x4000 ? 2 : 1;
	bytes >>= 8 * prefixes;
	operation->end =
		operation->start + prefixes + 2 + operand_size(bytes >> 16);
	switch ((uint16_t)bytes) {
	case 0x580f:
	case 0x5c0f:
		operation->kind = CODE_ADD;
		return true;
	case 0x590f:
		operation->kind = CODE_MULTIPLY;
		return true;
	case 0x5e0f:
		operation->kind = CODE_DIVIDE;
		return true;
	case 0x510f:
		operation->kind = CODE_ROOT;
		return true;
	default:
		return false;
	}
}

bool
code_next_operation(enum peek_mode mode, uintptr_t start, uintptr_t end,
		    struct code_operation *operation)
{
	enum { CALL = 0xe8, DOUBLE_PREFIX = 0xf2 };
	for (uintptr_t at = start; at < end; at++) {
		uint8_t first = peek8(mode, at);
		if (first != CALL && first != DOUBLE_PREFIX)
			continue;
		uint64_t bytes = peek64(mode, at);
		uintptr_t next = at + ARCH_CALL_SIZE;
		*operation = (struct code_operation){
			CODE_CALL, at, next, next + (int32_t)(bytes >> 8)};
		if (first == CALL || read_arithmetic(bytes, operation))
			return true;
	}
	return false;
}

/** The operand of `jmp *slot(%rip)`. */
uint32_t
code_plt_slot(const char *stub, size_t size, uint64_t address)
{
	static const char endbr64[] = "\xf3\x0f\x1e\xfa", jump[] = "\xff\x25";
	const char bnd = '\xf2';
	size_t at = memcmp(stub, endbr64, 4) == 0 ? 4 : 0;
	at += stub[at] == bnd;
	int32_t distance;
	size_t end = at + 2 + sizeof(distance);
	if (end > size || memcmp(stub + at, jump, 2) != 0)
		return 0;
	memcpy(&distance, stub + at + 2, sizeof(distance));
	return address + end + distance;
}

uintptr_t
code_branch_target(enum peek_mode mode, uintptr_t address)
{
	uint8_t opcode = peek8(mode, address);
	if (opcode != 0xe8 && opcode != 0xe9)
		return 0;
	return address + ARCH_CALL_SIZE + (int32_t)peek32(mode, address + 1);
}

/** Follows endbr64, mov and test between the first registers, jmp, je, jne. */
uintptr_t
code_tail_callee(enum peek_mode mode, uintptr_t start, uintptr_t end,
		 const bool is_nonzero[4])
{
	enum { STEPS_MAX = 16, RCX = 1, RDX = 2, RSI = 6, RDI = 7 };
	bool is_set[8] = {[RDI] = is_nonzero[0],
			  [RSI] = is_nonzero[1],
			  [RDX] = is_nonzero[2],
			  [RCX] = is_nonzero[3]};
	bool was_set = false;
	uintptr_t at = start;
	for (int i = 0; i < STEPS_MAX; i++) {
		if (at < start || at >= end)
			return at;
		uint32_t word = peek32(mode, at);
		unsigned from = word >> 19 & 7, to = word >> 16 & 7;
		if (word == 0xfa1e0ff3) {
			at += 4;
		} else if ((word & 0xc0ffff) == 0xc08948) {
			is_set[to] = is_set[from];
			at += 3;
		} else if ((word & 0xc0ffff) == 0xc08548 && from == to) {
			was_set = is_set[to];
			at += 3;
		} else if ((word & 0xfe) == 0x74) {
			at += 2 +
			      ((word & 1) == was_set ? (int8_t)(word >> 8) : 0);
		} else if ((uint8_t)word == 0xe9) {
			at = code_branch_target(mode, at);
		} else {
			break;
		}
	}
	return 0;
}
