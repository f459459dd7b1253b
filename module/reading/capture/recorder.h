/* Turns stacks into records. Signal-safe; the VM's thread only. */
#pragma once

#include "reading/capture/record.h"

enum { RECORDER_KEYS = 1 << 14 };

struct known_key {
	uint64_t key;
	uint16_t epoch;
	uint16_t naming_attempts;
	uint32_t latest_caller;
};

struct recorder {
	struct channel channel;
	/** Goes into the key of each function. */
	uint64_t salt;
	/** The label `thread` of its samples, or NULL. */
	const char *_Atomic thread_name;
	uint32_t epoch, definition_count;
	struct known_key known[RECORDER_KEYS];
	/** The sample that is being put together. */
	uint32_t frame_count;
	bool is_incomplete, is_populated;
	struct allocation allocation;
	struct sample_labels labels;
	struct record_frame frames[STACK_DEPTH_MAX + 1];
};

/** NULL for no memory. It is never freed. */
struct recorder *
recorder_new(int source);

/**
 * Spares the handler its page faults, each dearer than a sample, and keeps the
 * ring from creeping into memory over hours. One other thread; NULL is ignored.
 */
void
recorder_populate(struct recorder *recorder);

/**
 * Call before each run, while nothing records. Those of one profile share a
 * salt.
 */
void
recorder_restart(struct recorder *recorder, uint64_t salt);

/**
 * Adds the frames of a walk to the sample, but for the innermost `skipped` and
 * those of with_labels(), which it takes out of the stack.
 */
void
recorder_add_stack(struct recorder *recorder, const struct vm *vm,
		   struct stack *stack, uint32_t skipped);

/** Likewise for a thread that does not run. Returns the facts of the sample. */
struct sample_facts
recorder_add_wait(struct recorder *recorder, const struct vm *vm,
		  struct stack *stack, bool is_idle);

/** Adds a Lua frame that the VM's own API has described. `name` may be NULL. */
void
recorder_add_function(struct recorder *recorder,
		      const struct function_origin *origin, const char *name,
		      uint32_t line);

/** Adds a frame for the state or for a gap. */
void
recorder_add_marker(struct recorder *recorder, enum frame_kind kind,
		    enum vm_state state);

/** Any thread may call this one. */
void
recorder_count_dropped(struct recorder *recorder, enum vm_state state,
		       int64_t weight);

/** Sends the sample, or counts it as dropped and returns false. */
bool
recorder_send(struct recorder *recorder, struct sample_facts facts,
	      int64_t time_ns, int64_t weight);

/** Starts the next sample. Until then, the same one can be sent again. */
void
recorder_clear(struct recorder *recorder);
