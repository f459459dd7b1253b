/*
 * Reads the place of the x86-64 interpreter from its registers. Signal-safe.
 * It keeps a frame's base in rdx and its pc in rbx, but both are in flux for a
 * few instructions of every call and return. In a caller rdx is lost, and rbp
 * and rbx may be 0.
 */
#include "reading/vm/interpreter.h"

#include "reading/vm/c_frame.h"
#include "reading/vm/call_site.h"

enum {
	/* Links that are distances are below this, and addresses above. */
	DISTANCE_MAX = 1 << 16,
};

/** One try at the innermost frame. Each way below says if it added a walk. */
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
		 const struct registers *registers, struct frame_list *list)
{
	uintptr_t rip = registers_pc(registers),
		  rdx = registers->value[REGISTER_VM_BASE],
		  rbp = registers->value[REGISTER_FP],
		  rbx = registers->value[REGISTER_VM_PC];
	struct guess guess = {
		.vm = vm,
		.coroutine = coroutine,
		.pc = rbx,
		.is_in_builtin = rip >= vm->layout.builtins_start &&
				 rip < vm->layout.trace_glue_start,
		.list = list,
	};
	if (!registers->is_caller &&
	    (guess_running(&guess, rdx) || guess_crossing(&guess, rdx) ||
	     guess_builtin(&guess, rdx) ||
	     guess_crossing_by_distance(&guess, rdx)))
		return true;
	/* Around a call into C, the base is in rbp or in the coroutine. */
	if (guess_running(&guess, rbp) || guess_builtin(&guess, rbp))
		return true;
	/* A return to C works out the next base in rbx. */
	if (!registers->is_caller && guess_walk(&guess, rbx, 0))
		return true;
	uintptr_t saved = frame_saved_base(vm, coroutine);
	return guess_running(&guess, saved) ||
	       guess_walk(&guess, saved,
			  VM_REF(vm, c_frame_innermost(vm, coroutine),
				 c_frame.pc)) ||
	       guess_crossing(&guess, saved);
}
