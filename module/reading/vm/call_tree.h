/* The calls that are inlined in a stretch of a trace. Signal-safe. */
#pragma once

#include "reading/vm/frames.h"

/* A trace has at most 250 slots, and so no more frames than that. */
enum { CALL_TREE_SIZE = 512, NO_CALL = -1 };

/** Like a frame's pc, with the call in which it lies. */
struct trace_place {
	int call;
	uintptr_t pc;
};

struct inlined_call {
	struct lua_frame frame;
	/** NO_CALL for the frame in memory, and for its tail calls. */
	struct trace_place caller;
};

/** A caller comes before its callees. */
struct call_tree {
	int count;
	struct inlined_call calls[CALL_TREE_SIZE];
};

/** Finds or adds a call. NO_CALL if there is no room. */
int
call_tree_add(struct call_tree *tree, struct trace_place caller,
	      const struct lua_frame *frame);

/** Adds a stack, innermost first, and gives its innermost place. */
struct trace_place
call_tree_add_stack(struct call_tree *tree, const struct lua_frame *frames,
		    uint32_t count);

/**
 * The innermost call that holds both places, or NO_CALL. The pc is that of one
 * that lies in this very call, if any; `first` goes first.
 */
struct trace_place
call_tree_common(const struct call_tree *tree, struct trace_place first,
		 struct trace_place second);
