/*
 * Follows the bytecode from one snapshot of a trace to the next, into the calls
 * on the way, to find what a machine address between them stands for. A test
 * whose guard the compiler has removed may have gone either way, so every path
 * is tried, and the answer is what they have in common. Signal-safe.
 */
#pragma once

#include "reading/vm/call_tree.h"
#include "reading/vm/frames.h"
#include "reading/vm/work.h"

enum { PATH_STEPS_MAX = 512, PATH_FORKS_MAX = 32 };

/** Too large for a fiber's stack. */
struct trace_paths {
	struct call_tree tree;
	/** The instructions on the current path that do some work. */
	struct path_step {
		struct trace_place place;
		work_set work;
	} steps[PATH_STEPS_MAX];
	/** The branches that are still to be tried. */
	struct path {
		struct trace_place place;
		int step_count;
		bool has_looped;
		/** It calls a function that the trace does not know. */
		bool has_stranger;
	} forks[PATH_FORKS_MAX];
};

/**
 * `from` is the first instruction, and `to` the one after the last; both are in
 * paths->tree. Gives NO_CALL if no path fits, or there are too many.
 */
struct trace_place
trace_paths_search(const struct vm *vm, uintptr_t trace,
		   struct trace_paths *paths, struct trace_place from,
		   struct trace_place to, const struct work_tally *tally);

/** What a call that is inlined in a trace calls. */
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
