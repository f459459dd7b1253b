/* Works out what a call that is inlined in a trace calls. Signal-safe. */
#pragma once

#include "reading/vm/frames.h"

enum trace_callee {
	CALLEE_UNKNOWN,
	/** Among the trace's constants. */
	CALLEE_KNOWN,
	/** Not among them: the call is not made, or its variable changed. */
	CALLEE_STRANGER,
};

/** For the call at the caller's pc. The IR that it reads comes off `budget`. */
enum trace_callee
trace_callee(const struct vm *vm, uintptr_t trace,
	     const struct lua_frame *caller, int *budget,
	     struct lua_frame *callee);
