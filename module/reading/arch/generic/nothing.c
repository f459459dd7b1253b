/*
 * On other processors the probe fails, and the engine is jit.profile. So
 * nothing is recognized here, and a native stack ends at once. Signal-safe.
 */
#include "reading/unwind/machine_code.h"
#include "reading/vm/interpreter.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define RETURNS(value, ...)                                                    \
	__VA_ARGS__                                                            \
	{                                                                      \
		return value;                                                  \
	}

/* clang-format off */
RETURNS(, void interpreter_probe(struct vm *vm))
RETURNS(, void interpreter_leave_c_frame(const struct vm *vm, uintptr_t c_frame, struct registers *registers))
RETURNS(false, bool interpreter_leave_routine(const struct vm *vm, struct registers *registers))
RETURNS(false, bool interpreter_leave_callback_stub(const struct vm *vm, struct registers *registers))
RETURNS(false, bool interpreter_walk(const struct vm *vm, uintptr_t coroutine, const struct registers *registers, struct frame_list *list))
RETURNS(0, uintptr_t interpreter_find_vm(const struct vm *vm, const struct registers *registers))
RETURNS(false, bool trace_code_stores_base(const struct vm *vm, uintptr_t start, uintptr_t end))
RETURNS(false, bool arch_copy(void *to, uintptr_t address, size_t size))
RETURNS(false, bool arch_recover(ucontext_t *context))
RETURNS(false, bool arch_read_traced(pid_t thread, struct registers *registers))
RETURNS(false, bool arch_call_polls(long call))
RETURNS(false, bool arch_leaves_kernel(const mcontext_t *context))
RETURNS(false, bool code_follows_call(enum peek_mode mode, uintptr_t address))
RETURNS(0, uint32_t code_local_bytes(enum peek_mode mode, uintptr_t function))
RETURNS(0, uintptr_t code_guard_target(enum peek_mode mode, uintptr_t address))
RETURNS(-1, int code_exit_number(enum peek_mode mode, uintptr_t address))
RETURNS(false, bool code_next_operation(enum peek_mode mode, uintptr_t start, uintptr_t end, struct code_operation *operation))
RETURNS(0, uint32_t code_plt_slot(const char *stub, size_t size, uint64_t address))
RETURNS(0, uintptr_t code_branch_target(enum peek_mode mode, uintptr_t address))
RETURNS(0, uintptr_t code_tail_callee(enum peek_mode mode, uintptr_t start, uintptr_t end, const bool is_nonzero[4]))
/* clang-format on */

void
registers_from_context(struct registers *registers, const mcontext_t *context)
{
	*registers = (struct registers){0};
}

void
registers_from_switch(struct registers *registers, const uintptr_t *saved,
		      uintptr_t sp)
{
	*registers = (struct registers){0};
}

/* NOLINTEND(misc-unused-parameters) */
