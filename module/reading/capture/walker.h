/*
 * Walks the native stack and, at each frame of the VM on it, the Lua frames
 * that this frame runs. Signal-safe.
 */
#pragma once

#include "reading/capture/record.h"
#include "reading/capture/stack.h"
#include "reading/hosts/host.h"
#include "reading/unwind/unwinder.h"
#include "reading/vm/trace.h"

enum { WALKER_LUA_FRAMES_MAX = 1 << 16, WALKER_COROUTINES_MAX = 16 };

/** A coroutine's frames that still wait for their C frame. */
struct coroutine_frames {
	uintptr_t coroutine;
	uint32_t next, end;
};

/** Large, so take it from pages_map(). One walk at a time. */
struct walker {
	/** Set by the owner. With a `global` of 0 there are no Lua frames. */
	struct vm vm;
	struct stack stack;
	struct unwinder unwinder;
	struct trace_memo trace_memo;
	struct trace_paths trace_paths;
	struct frame_list lua;
	struct coroutine_frames coroutines[WALKER_COROUTINES_MAX];
	uint32_t coroutine_count;
	/** Each coroutine on the stack with all its frames, innermost first. */
	struct coroutine_frames met[WALKER_COROUTINES_MAX];
	uint32_t met_count;
	struct outermost outermost;
	/** The state that the place of the code tells, or VM_STATE_COUNT. */
	enum vm_state state_by_place;
	bool has_met_lua;
	/** The VM's global state tells of other code than this. */
	bool is_parked;
	/** No frame of the VM below this address is still to come. */
	uintptr_t passed_sp;
	/** The next in the current coroutine's chain, or 0. */
	uintptr_t expected_c_frame;
	struct lua_frame lua_frames[WALKER_LUA_FRAMES_MAX];
};

/** Fills walker->stack, which refers to the walker until the next walk. */
void
walker_run(struct walker *walker, enum peek_mode mode,
	   struct registers registers);

/** Likewise for a parked task. A coroutine comes with those that resumed it.
 * False if the task is in the middle of a switch. */
bool
walker_run_task(struct walker *walker, enum peek_mode mode,
		const struct task *task);

/** The labels after a walk of that task, or with 0 of the running code. */
void
sample_labels_read(struct sample_labels *labels, struct walker *walker,
		   uintptr_t task);
