/* Steps over the native frames of the x86-64 interpreter. Signal-safe. */
#include <string.h>

#include "base/util.h"
#include "reading/vm/interpreter.h"

enum {
	WORD = 8,
	REX_B = 0x41,
	PUSH = 0x50,
	POP = 0x58,
	RETURN = 0xc3,
	CALL = 0xe8,
	SUB_RSP = 0xec8348,
	SAVED_REGISTERS_MAX = 6,
	STACK_BYTES_MAX = 64 << 10,
	CALLBACK_STUB_INSTRUCTIONS = 6,
	/* What the C frame holds besides locals: rip and four registers. */
	SAVED_BYTES = 5 * WORD,
};

static uintptr_t
find_code(const struct vm *vm, uintptr_t from, const char *pattern)
{
	char code[4096];
	size_t length = strlen(pattern);
	for (uintptr_t end = vm->layout.code_end; from + length <= end;
	     from += sizeof(code) - length) {
		size_t size = MIN(sizeof(code), end - from);
		peek_bytes(vm->mode, code, from, size);
		const char *found = memmem(code, size, pattern, length);
		if (found != NULL)
			return from + (found - code);
	}
	return vm->layout.code_end;
}

void
interpreter_probe(struct vm *vm)
{
	struct vm_layout *layout = &vm->layout;
	bool is_gc64 = layout->shape.is_gc64;
	layout->shape.c_frame = (struct c_frame_shape){
		/* The last of the frame's locals. */
		.previous = layout->c_frame_size - SAVED_BYTES - WORD,
		.results = is_gc64 ? 8 : 16,
		.coroutine = is_gc64 ? 16 : 24,
		.pc = is_gc64 ? 24 : 28,
		.return_address = layout->c_frame_size - WORD};
	/* The exit handler pushes r13 to r8; a callback rbx, r15 and r14. */
	layout->trace_glue_start =
		find_code(vm, layout->builtins_start,
			  "\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50");
	layout->callback_start =
		find_code(vm, layout->trace_glue_start, "\x53\x41\x57\x41\x56");
}

uintptr_t
interpreter_find_vm(const struct vm *vm, const struct registers *registers)
{
	/* The interpreter and traces keep the table's address in a register. */
	for (int i = 0; i < REGISTER_COUNT; i++) {
		if (vm_is_at(vm, registers->value[i] - vm->layout.dispatch))
			return registers->value[i] - vm->layout.dispatch;
	}
	/* A call from the interpreter returns to just below its C frame. */
	uintptr_t word, sp = registers->value[REGISTER_SP];
	for (uintptr_t at = sp;
	     at < sp + STACK_BYTES_MAX && peek_bytes(vm->mode, &word, at, WORD);
	     at += WORD) {
		uintptr_t global = vm_code_contains(vm, word)
					   ? VM_REF(vm,
						    VM_REF(vm, at + WORD,
							   c_frame.coroutine),
						    coroutine.global)
					   : 0;
		if (vm_is_at(vm, global))
			return global;
	}
	return 0;
}

/** Below a return address lie rbp and then rbx, as far as they are pushed. */
static void
return_by_slot(const struct vm *vm, uintptr_t slot, size_t pushed_bytes,
	       struct registers *registers)
{
	if (pushed_bytes >= WORD)
		registers->value[REGISTER_FP] = peek64(vm->mode, slot - WORD);
	if (pushed_bytes >= 2UL * WORD)
		registers->value[REGISTER_VM_PC] =
			peek64(vm->mode, slot - 2UL * WORD);
	registers_return(registers, peek64(vm->mode, slot), slot + WORD);
}

void
interpreter_leave_c_frame(const struct vm *vm, uintptr_t c_frame,
			  struct registers *registers)
{
	return_by_slot(vm, c_frame + vm->layout.c_frame_size - WORD, 2UL * WORD,
		       registers);
}

/** Counts the pushes or pops at `rip`, and moves past them. */
static size_t
skip_register_moves(const struct vm *vm, uintptr_t *rip, uint8_t opcode)
{
	size_t count = 0;
	for (; count <= SAVED_REGISTERS_MAX; count++) {
		size_t prefix = peek8(vm->mode, *rip) == REX_B;
		if ((peek8(vm->mode, *rip + prefix) & ~7) != opcode)
			break;
		*rip += prefix + 1;
	}
	return count;
}

/** Where the return address is, or 0 if the C frame is in place. */
static uintptr_t
routine_return_slot(const struct vm *vm, uintptr_t rip, uintptr_t sp)
{
	uintptr_t at = rip;
	size_t pops = skip_register_moves(vm, &at, POP);
	if (peek8(vm->mode, at) == RETURN)
		return sp + pops * WORD;
	at = rip;
	size_t pushes = skip_register_moves(vm, &at, PUSH);
	uint32_t allocation = peek32(vm->mode, at);
	size_t locals = allocation >> 24;
	if ((allocation & 0xffffff) == SUB_RSP &&
	    locals == (size_t)vm->layout.c_frame_size - SAVED_BYTES)
		return sp + SAVED_BYTES - WORD - pushes * WORD;
	if (!interpreter_is_trace_glue(vm, rip))
		return 0;
	/* Rounding and the like are leaf routines, which anyone calls. */
	uintptr_t caller = peek64(vm->mode, sp);
	bool is_called =
		sp % 16 == WORD && peek8(vm->mode, caller - 5) == CALL &&
		interpreter_is_trace_glue(
			vm, caller + (int32_t)peek32(vm->mode, caller - 4));
	return is_called ? sp : 0;
}

bool
interpreter_leave_routine(const struct vm *vm, struct registers *registers)
{
	uintptr_t *value = registers->value, rip = value[REGISTER_PC],
		  sp = value[REGISTER_SP], rdx = value[REGISTER_VM_BASE];
	uintptr_t slot =
		registers->is_caller ? 0 : routine_return_slot(vm, rip, sp);
	if (slot == 0)
		return false;
	return_by_slot(vm, slot, slot - sp, registers);
	/* A leaf routine keeps rdx, so its caller does not save it. */
	if (interpreter_is_trace_glue(vm, rip) &&
	    vm_code_contains(vm, value[REGISTER_PC]) &&
	    !peek_is_plausible(value[REGISTER_FP]))
		value[REGISTER_FP] = rdx;
	return true;
}

static uintptr_t
callback_return_slot(const struct vm *vm, uintptr_t rip, uintptr_t sp)
{
	/*
	 * mov al, n; jmp on; on: push rbp; mov ah, n; mov rbp, g; jmp [entry]
	 */
	bool has_pushed = true;
	for (int i = 0; i < CALLBACK_STUB_INSTRUCTIONS; i++) {
		uint16_t code = peek16(vm->mode, rip);
		uint8_t opcode = (uint8_t)code;
		if (opcode == 0xb0 || opcode == 0xb4) {
			rip += 2;
		} else if (opcode == 0xeb) {
			rip += 2 + (int8_t)(code >> 8);
		} else if (opcode == PUSH + 5) {
			has_pushed = false;
			rip++;
		} else if (opcode == 0xbd || code == 0xbd48) {
			rip += opcode == 0xbd ? 5 : 10;
		} else if (code == 0x25ff) {
			uintptr_t entry = peek64(
				vm->mode,
				rip + 6 + (int32_t)peek32(vm->mode, rip + 2));
			return vm_code_contains(vm, entry)
				       ? sp + has_pushed * sizeof(sp)
				       : 0;
		}
	}
	return 0;
}

bool
interpreter_leave_callback_stub(const struct vm *vm,
				struct registers *registers)
{
	uintptr_t rip = registers->value[REGISTER_PC],
		  sp = registers->value[REGISTER_SP];
	uintptr_t slot =
		registers->is_caller ? 0 : callback_return_slot(vm, rip, sp);
	if (slot != 0)
		return_by_slot(vm, slot, slot - sp, registers);
	return slot != 0;
}
