/* What the VM is doing, in sysprof's ten states. Signal-safe. */
#pragma once

#include <stdbool.h>

/** The order is that of the state byte in a sysprof file. */
enum vm_state {
	VM_INTERP,
	VM_LFUNC,
	VM_FFUNC,
	VM_CFUNC,
	VM_GC,
	VM_EXIT,
	VM_RECORD,
	VM_OPT,
	VM_ASM,
	VM_TRACE,
	/** Also stands for a state that is not known. */
	VM_STATE_COUNT,
	/* A sample of the wall clock has one of these if nothing runs. */
	STATE_BLOCKED,
	STATE_IDLE,
	/** A request or a task that waits while the thread is free to go on. */
	STATE_PARKED,
	SAMPLE_STATE_COUNT,
};

static inline bool
state_is_wait(enum vm_state state)
{
	return state > VM_STATE_COUNT;
}

/** For a format that has only the VM's states. */
static inline enum vm_state
state_in_vm(enum vm_state state)
{
	if (state == STATE_BLOCKED || state == STATE_PARKED)
		return VM_CFUNC;
	return state == STATE_IDLE ? VM_INTERP : state;
}

static inline const char *
vm_state_name(enum vm_state state)
{
	static const char *const names[SAMPLE_STATE_COUNT] = {
		"INTERP", "LFUNC",   "FFUNC", "CFUNC", "GC",
		"EXIT",   "RECORD",  "OPT",   "ASM",   "TRACE",
		"",       "BLOCKED", "IDLE",  "PARKED"};
	return names[state];
}

/** The frame that stands for the state in a stack, or NULL if none does. */
static inline const char *
vm_state_frame(enum vm_state state)
{
	static const char *const frames[SAMPLE_STATE_COUNT] = {
		[VM_GC] = "[GC]",
		[VM_EXIT] = "[trace exit]",
		[VM_RECORD] = "[JIT compiler]",
		[VM_OPT] = "[JIT compiler]",
		[VM_ASM] = "[JIT compiler]",
		[VM_TRACE] = "[compiled]",
		[STATE_PARKED] = "[parked]"};
	return frames[state];
}
