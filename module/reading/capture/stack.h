/* One whole stack: native and Lua frames in call order. Signal-safe. */
#pragma once

#include "reading/unwind/object.h"
#include "reading/vm/call_site.h"
#include "reading/vm/state.h"

/** A deeper stack keeps half of this at each end. */
enum { STACK_DEPTH_MAX = 1024 };

enum frame_kind {
	FRAME_LUA,
	FRAME_BUILTIN,
	FRAME_NATIVE,
	/** The sample's state, where it has a frame of its own. */
	FRAME_STATE,
	/** Frames are missing here. */
	FRAME_TRUNCATED,
	/* On the wall clock: the thread waits, or its event loop is idle. */
	FRAME_BLOCKED,
	FRAME_IDLE,
	/** Stands for frames of ljprof itself. */
	FRAME_OWN,
};

struct stack_frame {
	enum frame_kind kind;
	/** Of a native frame, relative to the object's bias. */
	uint32_t address, function_start;
	union {
		const struct object *object;
		const struct lua_frame *lua;
	};
};

/** What is known about a sample besides its frames. */
struct sample_facts {
	uint8_t state;
	bool is_outside_vm, is_truncated;
	uint16_t trace;
	/** The frame to keep when only one is wanted. */
	uint16_t leaf;
};

struct stack {
	struct sample_facts facts;
	/** Innermost first, once finished. */
	uint32_t count;
	struct stack_frame frames[STACK_DEPTH_MAX + 1];
	/** How many frames were pushed, and the last of them. */
	uint32_t pushed;
	enum frame_kind latest;
	struct stack_frame outermost[STACK_DEPTH_MAX / 2];
};

/** Marks the functions through which the VM enters the heap sampler. */
#define HEAP_SAMPLER_ENTRY __attribute__((section("ljprof_heap")))

/**
 * Drops the frames through which with_labels() calls its function. Where it is
 * at work itself, one FRAME_OWN stays. No frame before the leaf moves.
 */
void
stack_fold_label_frames(struct stack *stack, const struct vm *vm);

/** Makes one FRAME_OWN of the heap sampler and of all that works for it. */
void
stack_fold_heap_sampler(struct stack *stack, const struct vm *vm);
