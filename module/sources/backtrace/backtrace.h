/* One stack, copied out of the VM so that it can be named at leisure. */
#pragma once

#include "reading/capture/walker.h"
#include "session/sampler/target.h"

struct backtrace_frame {
	enum frame_kind kind;
	/** A Lua function's current line, or a built-in's id. */
	uint32_t number;
	union {
		struct {
			struct function_origin origin;
			char caller_name[FUNCTION_NAME_MAX];
		};
		struct {
			uintptr_t bias;
			uint32_t address, function_start;
			struct object_identity object;
		};
	};
};

/** Large, so take it from pages_map(). */
struct backtrace {
	enum vm_state state;
	uint32_t count;
	/** Innermost first. */
	struct backtrace_frame frames[STACK_DEPTH_MAX + 1];
	/** Its `vm` is set by the owner. */
	struct walker walker;
};

/** The stack that another walker has just read. */
void
backtrace_copy(struct backtrace *backtrace, struct walker *walker,
	       uint32_t first);

/** The stack that a signal has interrupted. Signal-safe. */
void
backtrace_interrupted(struct backtrace *backtrace, const ucontext_t *context);

/** The stack of a Lua call to us, without our own frames. */
void
backtrace_caller(struct backtrace *backtrace, lua_State *L);

/** The stack of the VM's thread, from another one. */
int
backtrace_target(struct backtrace *backtrace, const struct target *target,
		 struct error *error);
