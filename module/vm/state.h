/* What the VM is doing, in sysprof's ten states. Signal-safe. */
#pragma once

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
	VM_STATE_COUNT,
};

static inline const char *
vm_state_name(enum vm_state state)
{
	static const char *const names[VM_STATE_COUNT] = {
		"INTERP", "LFUNC",  "FFUNC", "CFUNC", "GC",
		"EXIT",   "RECORD", "OPT",   "ASM",   "TRACE"};
	return names[state];
}

/** The frame that stands for the state in a stack, or NULL if none does. */
static inline const char *
vm_state_frame(enum vm_state state)
{
	static const char *const frames[VM_STATE_COUNT] = {
		[VM_GC] = "[GC]",
		[VM_EXIT] = "[trace exit]",
		[VM_RECORD] = "[JIT compiler]",
		[VM_OPT] = "[JIT compiler]",
		[VM_ASM] = "[JIT compiler]",
		[VM_TRACE] = "[compiled]"};
	return frames[state];
}
