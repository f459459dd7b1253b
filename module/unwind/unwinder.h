/* Steps from a native frame to its caller's, on x86-64. Signal-safe. */
#pragma once

#include "unwind/cfi.h"
#include "unwind/object.h"

struct registers {
	/** By enum cfi_register. Zero stands for a value that is not known. */
	uintptr_t value[REGISTER_COUNT];
	/** pc follows a call, so the frame is at the instruction before it. */
	bool is_caller;
};

/** What is known about an address in a loaded object. */
struct code_site {
	uintptr_t pc;
	uint64_t object_key;
	/** Relative to the object's bias; 0 without an unwind entry. */
	uint32_t function_start;
	struct cfi_rule rule;
};

enum { UNWIND_CACHE_SIZE = 4096 };

/** All zeroes is ready for unwinder_begin(). One walk at a time. */
struct unwinder {
	enum peek_mode mode;
	struct object_cache objects;
	struct code_site sites[UNWIND_CACHE_SIZE];
};

enum unwind_result { UNWIND_STEPPED, UNWIND_AT_ROOT, UNWIND_FAILED };

/** All zeroes on other processors. */
void
registers_from_context(struct registers *registers, const mcontext_t *context);

/** An address inside the instruction at which the frame stands. */
static inline uintptr_t
registers_pc(const struct registers *registers)
{
	return registers->value[REGISTER_PC] - registers->is_caller;
}

/** Returns to the address at `slot`, with fp and vm_pc as they are. */
void
registers_return(struct registers *registers, enum peek_mode mode,
		 uintptr_t slot);

void
unwinder_begin(struct unwinder *unwinder, enum peek_mode mode);

const struct code_site *
unwinder_site(struct unwinder *unwinder, const struct object *object,
	      uintptr_t pc);

/** On failure the registers stay as they were. */
enum unwind_result
unwind_step(enum peek_mode mode, const struct cfi_rule *rule,
	    struct registers *registers);

/** The target of the direct call that ends at `address`, or 0. */
uintptr_t
unwind_call_target(enum peek_mode mode, uintptr_t address);

/** Whether `address` is in loaded code, just after a call. */
bool
unwinder_is_return_address(struct unwinder *unwinder, uintptr_t address);

/**
 * Finds fp for a frame that rests on it, from the stack pointer and the
 * function's prologue. Returns 0 if it cannot.
 */
uintptr_t
unwinder_find_frame_pointer(struct unwinder *unwinder, uintptr_t function,
			    uintptr_t sp);

/** The registers at this place in the calling function. */
__attribute__((always_inline)) static inline void
registers_here(struct registers *registers)
{
	*registers = (struct registers){0};
#if defined(__x86_64__)
	uintptr_t *value = registers->value;
	__asm__ volatile("movq %%rbp, %0\n"
			 "movq %%rbx, %1\n"
			 "movq %%rsp, %2\n"
			 "leaq 0(%%rip), %3"
			 : "=m"(value[REGISTER_FP]),
			   "=m"(value[REGISTER_VM_PC]),
			   "=m"(value[REGISTER_SP]), "=a"(value[REGISTER_PC]));
#endif
}
