/* Takes ljprof's own frames out of a walked stack. Signal-safe. */
#include "reading/capture/stack.h"

#include <string.h>

#include "base/util.h"
#include "reading/labels/coroutine_labels.h"
#include "reading/vm/builtins.h"

/* The linker defines these, in a program that has the heap sampler. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern const char __start_ljprof_heap[]
	__attribute__((weak, visibility("hidden")));
extern const char __stop_ljprof_heap[]
	__attribute__((weak, visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool
is_wrapper(const struct label_table *table, const struct stack_frame *frame)
{
	if (frame->kind != FRAME_LUA)
		return false;
	bool is_found = frame->lua->proto == table->marker;
	for (size_t i = 0; i < lengthof(table->wrappers); i++)
		is_found |= frame->lua->proto == table->wrappers[i];
	return is_found;
}

static bool
is_pcall_of_wrapper(const struct label_table *table, const struct stack *stack,
		    uint32_t index)
{
	const struct stack_frame *frame = &stack->frames[index];
	if (frame->kind != FRAME_BUILTIN || index + 1 == stack->count ||
	    !is_wrapper(table, frame + 1))
		return false;
	const char *name = builtin_name(frame->lua->id);
	return name != NULL && strcmp(name, "pcall") == 0;
}

void
stack_fold_label_frames(struct stack *stack, const struct vm *vm)
{
	const struct label_table *table =
		vm->global != 0 ? label_table_of(vm->global) : NULL;
	if (table == NULL)
		return;
	uint32_t kept = 0;
	bool is_in_run = false;
	for (uint32_t i = 0; i < stack->count; i++) {
		bool is_pcall = is_pcall_of_wrapper(table, stack, i);
		bool is_ours = is_pcall || is_wrapper(table, &stack->frames[i]);
		if (!is_ours)
			stack->frames[kept++] = stack->frames[i];
		else if (!is_in_run && !(is_pcall && i > stack->facts.leaf))
			stack->frames[kept++].kind = FRAME_OWN;
		is_in_run = is_ours;
	}
	stack->count = kept;
}

static bool
is_heap_sampler(const struct stack_frame *frame)
{
	uintptr_t pc = frame->object->bias + frame->address;
	return pc >= (uintptr_t)__start_ljprof_heap &&
	       pc < (uintptr_t)__stop_ljprof_heap;
}

void
stack_fold_heap_sampler(struct stack *stack, const struct vm *vm)
{
	struct stack_frame *frames = stack->frames;
	uint32_t end = 0;
	for (uint32_t i = 0; i < stack->count && frames[i].kind == FRAME_NATIVE;
	     i++) {
		if (is_heap_sampler(&frames[i]))
			end = i + 1;
	}
	if (end == 0)
		return;
	/* The VM's allocator, which it goes on to call, is not its cost. */
	uint32_t first = end - 1;
	while (first > 0 && frames[first - 1].object == frames[end - 1].object)
		first--;
	const struct object *callee =
		first > 0 ? frames[first - 1].object : NULL;
	if (callee == NULL || vm->layout.code_start < callee->code_start ||
	    vm->layout.code_start >= callee->code_end)
		first = 0;
	frames[first].kind = FRAME_OWN;
	uint32_t removed = end - first - 1;
	stack->count -= removed;
	for (uint32_t i = first + 1; i < stack->count; i++)
		frames[i] = frames[i + removed];
	if (stack->facts.leaf >= end)
		stack->facts.leaf -= removed;
}
