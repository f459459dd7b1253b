/* Copies one stack out of the VM. See backtrace.h for where each function runs.
 */
#include "sources/backtrace/backtrace.h"

#include <errno.h>
#include <stdio.h>

#include "base/clock.h"
#include "reading/capture/stack.h"
#include "reading/signal/chain.h"
#include "session/sampler/api_frames.h"
#include "session/sampler/thread_status.h"
#include "session/sampler/vm_call.h"

static void
copy_frame(const struct vm *vm, const struct stack_frame *from,
	   struct backtrace_frame *to)
{
	to->kind = from->kind;
	if (from->kind == FRAME_NATIVE) {
		to->bias = from->object->bias;
		to->address = from->address;
		to->function_start = from->function_start;
		to->object = from->object->identity;
	} else if (from->kind == FRAME_BUILTIN) {
		to->number = from->lua->id;
	} else if (from->kind == FRAME_LUA) {
		to->number = proto_line(vm, from->lua->proto, from->lua->pc);
		proto_origin(vm, from->lua->proto, &to->origin);
		if (!stack_frame_name(vm, from->lua, to->caller_name))
			to->caller_name[0] = '\0';
	}
}

void
backtrace_copy(struct backtrace *backtrace, struct walker *walker,
	       uint32_t first)
{
	struct stack *stack = &walker->stack;
	stack_fold_label_frames(stack, &walker->vm);
	backtrace->state = stack->facts.state;
	backtrace->count = 0;
	for (uint32_t i = first; i < stack->count; i++)
		copy_frame(&walker->vm, &stack->frames[i],
			   &backtrace->frames[backtrace->count++]);
}

void
backtrace_interrupted(struct backtrace *backtrace, const ucontext_t *context)
{
	struct registers registers;
	registers_from_context(&registers, &context->uc_mcontext);
	walker_run(&backtrace->walker, signal_chain_peek_mode(context),
		   registers);
	backtrace_copy(backtrace, &backtrace->walker, 0);
}

/** For a VM whose memory we cannot read. */
static void
backtrace_by_api(struct backtrace *backtrace, lua_State *L, int level)
{
	struct api_frame from;
	for (backtrace->count = 0; backtrace->count < STACK_DEPTH_MAX &&
				   api_frame_read(L, level++, &from);) {
		struct backtrace_frame *to =
			&backtrace->frames[backtrace->count++];
		to->kind = FRAME_LUA;
		to->number = from.line;
		to->origin = from.origin;
		snprintf(to->caller_name, FUNCTION_NAME_MAX, "%s",
			 from.name != NULL ? from.name : "");
	}
	backtrace->frames[backtrace->count++].kind = FRAME_TRUNCATED;
}

void
backtrace_caller(struct backtrace *backtrace, lua_State *L)
{
	if (backtrace->walker.vm.global == 0) {
		backtrace_by_api(backtrace, L, 1);
		return;
	}
	struct registers registers;
	registers_here(&registers);
	enum peek_mode mode = peek_claim_copies();
	walker_run(&backtrace->walker, mode, registers);
	const struct stack *stack = &backtrace->walker.stack;
	uint32_t first = 0;
	while (first < stack->count &&
	       stack->frames[first].kind == FRAME_NATIVE &&
	       stack->frames[first].object == stack->frames[0].object)
		first++;
	backtrace_copy(backtrace, &backtrace->walker, first);
	peek_release_copies(mode);
}

/** Without a signal, which would cut the thread's system call short. */
static bool
backtrace_blocked(struct backtrace *backtrace, const struct target *target)
{
	int64_t cpu_ns = clock_ns(target->cpu_clock);
	struct registers registers;
	long call;
	if (!thread_is_blocked(target->thread_id, &registers, &call))
		return false;
	walker_run(&backtrace->walker, PEEK_BY_SYSCALL, registers);
	backtrace_copy(backtrace, &backtrace->walker, 0);
	return clock_ns(target->cpu_clock) == cpu_ns;
}

static void
backtrace_in_signal(const ucontext_t *context, void *backtrace)
{
	backtrace_interrupted(backtrace, context);
}

static void
backtrace_in_hook(lua_State *L, void *backtrace)
{
	backtrace_by_api(backtrace, L, 1);
}

int
backtrace_target(struct backtrace *backtrace, const struct target *target,
		 struct error *error)
{
	if (target->vm.global == 0)
		return vm_call_in_lua(target, backtrace_in_hook, backtrace,
				      error);
	signal_chain_refresh();
	/* The thread may fall asleep at any moment, so both ways take turns. */
	int64_t deadline = deadline_in(VM_CALL_TIMEOUT_NS);
	do {
		if (backtrace_blocked(backtrace, target) ||
		    vm_call_on_tick(target, backtrace_in_signal, backtrace,
				    error) == 0)
			return 0;
	} while (error->code == ETIMEDOUT &&
		 clock_ns(CLOCK_MONOTONIC) < deadline);
	/* For a blocked thread whose registers /proc does not show. */
	return vm_call_in_signal(target, backtrace_in_signal, backtrace, error);
}
