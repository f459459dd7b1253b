/* The calls that are inlined in a stretch of a trace. Signal-safe. */
#include "reading/vm/call_tree.h"

int
call_tree_add(struct call_tree *tree, struct trace_place caller,
	      const struct lua_frame *frame)
{
	for (int i = caller.call + 1; i < tree->count; i++) {
		struct inlined_call *call = &tree->calls[i];
		if (call->caller.call != caller.call ||
		    call->caller.pc != caller.pc ||
		    call->frame.proto != frame->proto ||
		    call->frame.id != frame->id)
			continue;
		if (call->frame.function == 0)
			call->frame.function = frame->function;
		return i;
	}
	if (tree->count == CALL_TREE_SIZE)
		return NO_CALL;
	tree->calls[tree->count] = (struct inlined_call){*frame, caller};
	return tree->count++;
}

struct trace_place
call_tree_add_stack(struct call_tree *tree, const struct lua_frame *frames,
		    uint32_t count)
{
	struct trace_place place = {NO_CALL, 0};
	while (count-- > 0) {
		place = (struct trace_place){
			call_tree_add(tree, place, &frames[count]),
			frames[count].pc};
		if (place.call == NO_CALL)
			break;
	}
	return place;
}

struct trace_place
call_tree_common(const struct call_tree *tree, struct trace_place first,
		 struct trace_place second)
{
	int second_call = second.call, first_call = first.call;
	while (first.call != second.call) {
		struct trace_place *inner =
			first.call > second.call ? &first : &second;
		*inner = tree->calls[inner->call].caller;
	}
	return second.call == second_call && first.call != first_call ? second
								      : first;
}
