/* Holds one whole stack. Signal-safe. */
#include "capture/stack.h"

#include "base/util.h"
#include "vm/call_site.h"

void
stack_begin(struct stack *stack)
{
	stack->facts = (struct sample_facts){0};
	stack->pushed = 0;
	stack->latest = FRAME_STATE;
}

void
stack_push_gap(struct stack *stack)
{
	stack->facts.is_truncated = true;
	if (stack->latest != FRAME_TRUNCATED)
		stack_push(stack,
			   (struct stack_frame){.kind = FRAME_TRUNCATED});
}

void
stack_finish(struct stack *stack)
{
	enum { HALF = STACK_DEPTH_MAX / 2 };
	stack->count = MIN(stack->pushed, HALF);
	uint32_t next = HALF;
	if (stack->pushed > STACK_DEPTH_MAX) {
		stack->facts.is_truncated = true;
		stack->frames[stack->count++] =
			(struct stack_frame){.kind = FRAME_TRUNCATED};
		next = stack->pushed - HALF;
	}
	for (; next < stack->pushed; next++)
		stack->frames[stack->count++] = stack->outermost[next % HALF];
}

bool
stack_frame_name(const struct vm *vm, const struct lua_frame *frame,
		 char name[FUNCTION_NAME_MAX])
{
	return frame->is_called_by_lua &&
	       call_site_name(vm, frame, frame + 1, name);
}
