/* Reads the place of the x86-64 interpreter from its registers. Signal-safe. */
#include "vm/interpreter.h"

#include "vm/c_frame.h"
#include "vm/call_site.h"

enum {
	WORD = 8,
	REX_B = 0x41,
	PUSH = 0x50,
	POP = 0x58,
	RETURN = 0xc3,
	CALL = 0xe8,
	SUB_RSP = 0xec8348,
	SAVED_REGISTERS_MAX = 6,
	CALLBACK_STUB_INSTRUCTIONS = 6,
	/* What the C frame holds besides locals: rip and four registers. */
	SAVED_BYTES = 5 * WORD,
	/* Links that are distances are below this, and addresses above. */
	DISTANCE_MAX = 1 << 16,
};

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

uintptr_t
interpreter_return_slot(const struct vm *vm, uintptr_t rip, uintptr_t sp)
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

uintptr_t
interpreter_callback_return_slot(const struct vm *vm, uintptr_t rip,
				 uintptr_t sp)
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
interpreter_runs_builtin(const struct vm *vm, uintptr_t function)
{
	return peek8(vm->mode, VM_REF(vm, function, function.code)) >=
	       vm->layout.opcode_function + OP_LUA_HEADER_COUNT +
		       OP_C_HEADER_COUNT;
}

/**
 * One try at the innermost frame. Each way below says if it appended a walk.
 */
struct guess {
	const struct vm *vm;
	uintptr_t coroutine, pc;
	/** The code of the built-ins runs, or has called what runs. */
	bool is_in_builtin;
	struct frame_list *list;
};

static bool
guess_walk(const struct guess *guess, uintptr_t base, uintptr_t pc)
{
	return frames_walk(guess->vm, guess->coroutine, base, pc, guess->list);
}

static bool
guess_read(const struct guess *guess, uintptr_t base, struct lua_frame *frame)
{
	return frame_is_in_stack(guess->vm, guess->coroutine, base) &&
	       frame_read(guess->vm, base, frame);
}

/** The usual case: the pc is in the function at `base`. */
static bool
guess_running(const struct guess *guess, uintptr_t base)
{
	const struct vm *vm = guess->vm;
	struct lua_frame frame;
	if (!guess_read(guess, base, &frame))
		return false;
	bool agrees = frame.proto != 0
			      ? proto_contains(vm, frame.proto, guess->pc)
			      : guess->pc - VM_REF(vm, frame.function,
						   function.code) <=
					VM_INSTRUCTION;
	return agrees && guess_walk(guess, base, guess->pc);
}

/** A built-in uses rbx as it likes. */
static bool
guess_builtin(const struct guess *guess, uintptr_t base)
{
	struct lua_frame frame;
	return guess->is_in_builtin && guess_read(guess, base, &frame) &&
	       frame.id > VM_ID_C && guess_walk(guess, base, 0);
}

/**
 * The pc is the caller's and `base` the callee's, whose function is not there
 * yet, or already overwritten by a result. If the caller's bytecode names a
 * built-in, that is what runs; otherwise the caller gets the sample.
 */
static bool
guess_crossing(const struct guess *guess, uintptr_t base)
{
	const struct vm *vm = guess->vm;
	struct frame_list *list = guess->list;
	struct lua_frame caller, callee;
	if (guess->pc < DISTANCE_MAX || !link_is_pc(guess->pc) ||
	    !frame_is_in_stack(vm, guess->coroutine, base))
		return false;
	uintptr_t caller_base = frame_caller_base(vm, base, guess->pc);
	if (!guess_read(guess, caller_base, &caller) || caller.proto == 0 ||
	    !proto_contains(vm, caller.proto, guess->pc))
		return false;
	caller.pc = guess->pc;
	bool is_builtin =
		frame_from_function(vm, call_site_callee(vm, &caller).function,
				    &callee) &&
		callee.id > VM_ID_C;
	if (!is_builtin)
		return guess_builtin(guess, base) ||
		       guess_walk(guess, caller_base, guess->pc);
	uint32_t index = list->count;
	if (index == list->capacity)
		return false;
	list->count++;
	if (!guess_walk(guess, caller_base, guess->pc)) {
		list->count--;
		return false;
	}
	callee.c_frame = list->items[index + 1].c_frame;
	list->items[index] = callee;
	return true;
}

/** Likewise, when the caller is C, pcall or a metamethod: rbx is a distance. */
static bool
guess_crossing_by_distance(const struct guess *guess, uintptr_t base)
{
	if (guess->pc >= DISTANCE_MAX ||
	    !frame_is_in_stack(guess->vm, guess->coroutine, base))
		return false;
	uintptr_t below = base - link_distance(guess->pc);
	if (link_distance(frame_link(guess->vm, base)) ==
	    link_distance(guess->pc))
		return guess_walk(guess, below, 0) ||
		       guess_walk(guess, base, 0);
	return guess_walk(guess, base, 0) || guess_walk(guess, below, 0);
}

bool
interpreter_walk(const struct vm *vm, uintptr_t coroutine,
		 const struct interpreter_registers *registers,
		 struct frame_list *list)
{
	struct guess guess = {
		.vm = vm,
		.coroutine = coroutine,
		.pc = registers->rbx,
		.is_in_builtin = registers->rip >= vm->layout.builtins_start &&
				 registers->rip < vm->layout.trace_glue_start,
		.list = list,
	};
	if (!registers->is_caller &&
	    (guess_running(&guess, registers->rdx) ||
	     guess_crossing(&guess, registers->rdx) ||
	     guess_builtin(&guess, registers->rdx) ||
	     guess_crossing_by_distance(&guess, registers->rdx)))
		return true;
	/*
	 * Around a call into C, the base is in rbp or saved in the coroutine.
	 */
	if (guess_running(&guess, registers->rbp) ||
	    guess_builtin(&guess, registers->rbp))
		return true;
	/* A return to C works out the next base in rbx. */
	if (!registers->is_caller && guess_walk(&guess, registers->rbx, 0))
		return true;
	uintptr_t saved = VM_GET(64, vm, coroutine, coroutine.base);
	return guess_running(&guess, saved) ||
	       guess_walk(&guess, saved,
			  VM_REF(vm, c_frame_innermost(vm, coroutine),
				 c_frame.pc)) ||
	       guess_crossing(&guess, saved);
}
