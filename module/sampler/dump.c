/* Copies one stack out of the VM. See dump.h for where each function runs. */
#include "sampler/dump.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/signal_chain.h"
#include "sampler/api_frames.h"
#include "sampler/errand.h"
#include "sampler/thread_status.h"

static void
copy_frame(const struct vm *vm, const struct stack_frame *from,
	   struct dump_frame *to)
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

static void
dump_copy(struct dump *dump, uint32_t first)
{
	const struct stack *stack = &dump->walker.stack;
	dump->state = stack->facts.state;
	dump->count = 0;
	for (uint32_t i = first; i < stack->count; i++)
		copy_frame(&dump->walker.vm, &stack->frames[i],
			   &dump->frames[dump->count++]);
}

void
dump_interrupted(struct dump *dump, const ucontext_t *context)
{
	struct registers registers;
	registers_from_context(&registers, &context->uc_mcontext);
	walker_run(&dump->walker, signal_chain_peek_mode(context), registers);
	dump_copy(dump, 0);
}

/** For a VM whose memory we cannot read. */
static void
dump_by_api(struct dump *dump, lua_State *L, int level)
{
	struct api_frame from;
	for (dump->count = 0; dump->count < STACK_DEPTH_MAX &&
			      api_frame_read(L, level++, &from);) {
		struct dump_frame *to = &dump->frames[dump->count++];
		to->kind = FRAME_LUA;
		to->number = from.line;
		to->origin = from.origin;
		snprintf(to->caller_name, FUNCTION_NAME_MAX, "%s",
			 from.name != NULL ? from.name : "");
	}
	dump->frames[dump->count++].kind = FRAME_TRUNCATED;
}

void
dump_caller(struct dump *dump, lua_State *L)
{
	if (dump->walker.vm.global == 0) {
		dump_by_api(dump, L, 1);
		return;
	}
	struct registers registers;
	registers_here(&registers);
	walker_run(&dump->walker, PEEK_BY_SYSCALL, registers);
	const struct stack *stack = &dump->walker.stack;
	uint32_t first = 0;
	while (first < stack->count &&
	       stack->frames[first].kind == FRAME_NATIVE &&
	       stack->frames[first].object == stack->frames[0].object)
		first++;
	dump_copy(dump, first);
}

/** Without a signal, which would cut the thread's system call short. */
static bool
dump_blocked(struct dump *dump, const struct target *target)
{
	int64_t cpu_ns = clock_ns(target->cpu_clock);
	struct registers registers;
	struct thread_status status;
	struct error ignored;
	long call;
	bool is_blocked =
		thread_status_open(&status, target->thread_id, &ignored) == 0 &&
		thread_status_blocked(&status, &registers, &call);
	thread_status_close(&status);
	if (!is_blocked)
		return false;
	walker_run(&dump->walker, PEEK_BY_SYSCALL, registers);
	dump_copy(dump, 0);
	return clock_ns(target->cpu_clock) == cpu_ns;
}

static void
dump_in_signal(const ucontext_t *context, void *dump)
{
	dump_interrupted(dump, context);
}

static void
dump_in_hook(lua_State *L, void *dump)
{
	dump_by_api(dump, L, 1);
}

int
dump_target(struct dump *dump, const struct target *target, struct error *error)
{
	if (target->vm.global == 0)
		return errand_in_lua(target, dump_in_hook, dump, error);
	signal_chain_refresh();
	/* The thread may fall asleep at any moment, so both ways take turns. */
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + ERRAND_PATIENCE_NS;
	while (clock_ns(CLOCK_MONOTONIC) < deadline) {
		if (dump_blocked(dump, target) ||
		    errand_on_tick(target, dump_in_signal, dump))
			return 0;
	}
	/* For a blocked thread whose registers /proc does not show. */
	return errand_in_signal(target, dump_in_signal, dump, error);
}
