/*
 * Walks the Lua stack of one coroutine. Signal-safe.
 *
 *   ... | function | link | slots ... | function | link | slots ...
 *                         ^ the caller's base           ^ base
 *
 * Without GC64 the function and the link share one slot. The link is the
 * caller's pc, whose call instruction gives the distance between the bases, or
 * else that distance itself with a type in its low bits.
 *
 * Each entry from C into the VM puts a C frame on the native stack, and those
 * of a coroutine form a chain. A C frame owns the Lua frames down to the next
 * link that returns to C; that is how the two stacks interleave.
 */
#pragma once

#include "reading/vm/proto.h"

enum link_type {
	LINK_C = 1,
	LINK_CONTINUATION = 2,
	LINK_VARARG = 3,
	LINK_PROTECTED_C = 5,
	LINK_PCALL = 6,
	LINK_TYPE_MASK = 7,
};

struct lua_frame {
	/** May be 0 for a Lua function that is inlined in a trace. */
	uintptr_t function;
	/** 0 for a C function or a built-in. */
	uintptr_t proto;
	/** 0 if it is not known. */
	uintptr_t pc;
	/** 0 on a trace, where the slots are not in memory. */
	uintptr_t base;
	uintptr_t c_frame;
	uint8_t id;
	/** The next frame in a list, its caller, called it with a bytecode. */
	bool is_called_by_lua;
	/** The next frame is that of pcall() or xpcall(). */
	bool is_called_by_pcall;
};

/** Frames, innermost first, in memory that the caller provides. */
struct frame_list {
	struct lua_frame *items;
	uint32_t count, capacity;
};

static inline bool
link_is_pc(uintptr_t link)
{
	return link % VM_INSTRUCTION == 0;
}

static inline uintptr_t
link_distance(uintptr_t link)
{
	return link & ~(uintptr_t)LINK_TYPE_MASK;
}

static inline uintptr_t
frame_link(const struct vm *vm, uintptr_t base)
{
	return vm_reference(vm, base - vm->layout.shape.reference);
}

/** The base of the caller that will go on at `pc`, or 0 if that is no call. */
static inline uintptr_t
frame_caller_base(const struct vm *vm, uintptr_t base, uintptr_t pc)
{
	struct instruction call = vm_instruction_before(vm, pc);
	if (!instruction_is_call(call))
		return 0;
	return base - (uintptr_t)call.a * VM_SLOT -
	       vm->layout.shape.frame_header;
}

/** Whether `base` could be that of a frame of this coroutine. */
bool
frame_is_in_stack(const struct vm *vm, uintptr_t coroutine, uintptr_t base);

/** The base that the coroutine has noted, also while its stack is moved. */
uintptr_t
frame_saved_base(const struct vm *vm, uintptr_t coroutine);

/** Describes a call of `function`. Returns false if it is no function. */
bool
frame_from_function(const struct vm *vm, uintptr_t function,
		    struct lua_frame *frame);

/** Reads the frame at `base`, but for its pc. */
bool
frame_read(const struct vm *vm, uintptr_t base, struct lua_frame *frame);

/**
 * Appends the frames from `base`, whose function is at `pc` or at 0, to the
 * bottom of the stack. Unless every link holds, and the frames match the chain
 * of C frames, it appends nothing and returns false.
 */
bool
frames_walk(const struct vm *vm, uintptr_t coroutine, uintptr_t base,
	    uintptr_t pc, struct frame_list *list);

/** The same for a coroutine that has yielded, and so has no C frame. */
bool
frames_walk_suspended(const struct vm *vm, uintptr_t coroutine,
		      struct frame_list *list);
