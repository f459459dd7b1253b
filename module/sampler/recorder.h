/* Turns stacks into records. Signal-safe; the VM's thread only. */
#pragma once

#include "sampler/record.h"

enum { RECORDER_KEYS = 1 << 14 };

struct known_key {
	uint64_t key;
	uint16_t epoch;
	uint16_t naming_attempts;
	uint32_t latest_caller;
};

/** Large, so take it from pages_map(). */
struct recorder {
	struct channel channel;
	/** Keeps the functions of one run apart from a reloaded file's. */
	uint64_t salt;
	uint32_t epoch, definition_count;
	struct known_key known[RECORDER_KEYS];
	/** The sample that is being put together. */
	uint32_t frame_count;
	bool is_incomplete;
	struct record_frame frames[STACK_DEPTH_MAX + 1];
};

/** Call before each run of an engine, while nothing records. */
void
recorder_restart(struct recorder *recorder);

/** Adds the frames of a walk to the sample. */
void
recorder_add_stack(struct recorder *recorder, const struct vm *vm,
		   const struct stack *stack);

/** Adds a Lua frame that the VM's own API has described. `name` may be NULL. */
void
recorder_add_function(struct recorder *recorder,
		      const struct function_origin *origin, const char *name,
		      uint32_t line);

/** Adds a frame for the state or for a gap. */
void
recorder_add_marker(struct recorder *recorder, enum frame_kind kind,
		    enum vm_state state);

/** Sends the sample, or counts it as dropped. */
void
recorder_send(struct recorder *recorder, struct sample_facts facts,
	      int64_t time_ns, int64_t weight_ns);
