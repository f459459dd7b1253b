/* One stack, copied out of the VM so that it can be named at leisure. */
#pragma once

#include "sampler/target.h"
#include "sampler/walker.h"

struct dump_frame {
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
struct dump {
	enum vm_state state;
	uint32_t count;
	/** Innermost first. */
	struct dump_frame frames[STACK_DEPTH_MAX + 1];
	/** Its `vm` is set by the owner. */
	struct walker walker;
};

/** The stack that a signal has interrupted. Signal-safe. */
void
dump_interrupted(struct dump *dump, const ucontext_t *context);

/** The stack of a Lua call to us, without our own frames. */
void
dump_caller(struct dump *dump, lua_State *L);

/** The stack of the VM's thread, from another one. */
int
dump_target(struct dump *dump, const struct target *target,
	    struct error *error);
