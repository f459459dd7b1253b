/*
 * A profile as a value, with all names in place. The store and the readers
 * build one; the writers take one and change nothing. Any thread.
 *
 *   sample -> stack -> frame -> function -> strings
 *     |         `-> its caller's stack, which has a lower id
 *     `-> label -> the rest of its set, which has a lower id
 *
 * Ids run from 1 in each table. Strings are valid UTF-8 on one line, and
 * string 0 is empty.
 */
#pragma once

#include "analysis/profile/report.h"
#include "base/buffer.h"
#include "base/table.h"

#define FRAME_NAME_TRUNCATED "[truncated]"
#define FRAME_NAME_DROPPED "[dropped]"
#define FRAME_NAME_BLOCKED "[blocked]"
#define FRAME_NAME_BUSY "[thread busy in]"
#define FRAME_NAME_IDLE "[idle]"
#define FRAME_NAME_OWN "[ljprof]"

/** In a segment of slow requests, the id of each. */
#define LABEL_REQUEST "request"
/** In the evidence of a diagnosis, what tells the quick ones apart. */
#define LABEL_QUICK "quick request"

enum function_kind {
	FUNCTION_LUA,
	FUNCTION_BUILTIN,
	FUNCTION_NATIVE,
	/** A frame in brackets: a state of the VM, or a loss. */
	FUNCTION_MARKER,
};

struct profile_function {
	/** As shown: `run (app.lua:42)`, `string.gsub`, `memset`, `[GC]`. */
	uint32_t name;
	uint32_t file;
	/** The line of the definition, or 0. */
	uint32_t first_line;
	uint32_t kind;
};

struct profile_frame {
	uint32_t function;
	/** The current line in the function's file, or 0. */
	uint32_t line;
};

struct profile_stack {
	/** 0 for an outermost frame. */
	uint32_t caller;
	uint32_t frame;
};

/** A set of labels: the one with the greatest key, and the set of the rest. */
struct profile_label {
	/** 0 for none. */
	uint32_t rest;
	/** Strings, never empty. */
	uint32_t key, value;
};

/**
 * Estimates for the whole heap, not what was sampled. In the difference of two
 * moments, a live figure may be negative, in two's complement.
 */
struct profile_memory {
	uint64_t allocated_objects, allocated_bytes, live_objects, live_bytes;
};

static inline uint64_t
growth_of(uint64_t difference)
{
	return (int64_t)difference > 0 ? difference : 0;
}

static inline void
profile_memory_add(struct profile_memory *sum,
		   const struct profile_memory *part)
{
	sum->allocated_objects += part->allocated_objects;
	sum->allocated_bytes += part->allocated_bytes;
	sum->live_objects += part->live_objects;
	sum->live_bytes += part->live_bytes;
}

struct profile_sample {
	/** Never 0. */
	uint32_t stack;
	/** Since the start of the profile. */
	uint32_t time_ms;
	/** How many intervals it stands for, or bytes, which may be 0. */
	uint64_t count;
	/** A set of labels, or 0. */
	uint32_t labels;
	/** The number of the trace that ran, or 0. */
	uint16_t trace;
	uint8_t state;
};

struct profile {
	struct report report;
	struct table strings, functions, frames, stacks, labels;
	struct buffer string_bytes;
	struct profile_sample *samples;
	uint32_t sample_count, sample_capacity;
	/** With a measure of memory, one for each sample. */
	struct profile_memory *memory;
	uint32_t memory_capacity;
	/** NULL, or by frame id the string of its source line, or 0. */
	uint32_t *line_texts;
	/** Some of that text is newer than the process, so it may be wrong. */
	bool has_changed_source;
	/** NULL, or what the compiler gave up on; from memory_new(). */
	struct jit_report *jit;
	/** NULL, or what a segment keeps besides samples. Owned. */
	json_t *notes;
	struct budget budget;
	/** Memory ran out: a builder checks once, at the end. */
	bool failed;
};

void
profile_create(struct profile *profile);

void
profile_destroy(struct profile *profile);

/** Makes building fail once the tables take this much. Do not move it after. */
void
profile_set_limit(struct profile *profile, size_t size);

/* The builders intern their result and return its id, or 0 once failed. */

/** Takes any bytes. */
uint32_t
profile_add_string(struct profile *profile, const char *bytes, size_t size);

/** For a Lua function, `name` is bare and gets ` (file:first_line)`. */
uint32_t
profile_add_function(struct profile *profile, enum function_kind kind,
		     const char *name, const char *file, uint32_t first_line);

/** The stack `caller`, which may be 0, with one more frame inside it. */
uint32_t
profile_add_call(struct profile *profile, uint32_t caller, uint32_t function,
		 uint32_t line);

/** The stack `caller` with a frame in brackets inside it. */
uint32_t
profile_add_marker(struct profile *profile, uint32_t caller, const char *name);

/** With counters only, a sample's state stands in for its stack. */
uint32_t
profile_add_state(struct profile *profile, enum vm_state state);

/**
 * The set `set`, which may be 0, with `key` set to `value`; an empty value
 * takes the key out. Equal sets have equal ids. Neither text may be one of
 * this profile's own strings, which move.
 */
uint32_t
profile_add_label(struct profile *profile, uint32_t set, const char *key,
		  const char *value);

/** The same, for the ids of strings. */
uint32_t
profile_link_label(struct profile *profile, uint32_t set, uint32_t key,
		   uint32_t value);

/** Leaves the report's counters to the builder. */
void
profile_add_sample(struct profile *profile, struct profile_sample sample);

/** Instead of that for a measure of memory, by which it sets the count. */
void
profile_add_memory(struct profile *profile, struct profile_sample sample,
		   struct profile_memory memory);

/** Makes the counts of a profile of memory those of its other measure. */
void
profile_set_measure(struct profile *profile, enum profile_measure measure);

/** The sum of the counts. */
uint64_t
profile_total(const struct profile *profile);

const char *
profile_string(const struct profile *profile, uint32_t id);

static inline const struct profile_function *
profile_function(const struct profile *profile, uint32_t id)
{
	return table_row(&profile->functions, id);
}

static inline const char *
function_name(const struct profile *profile, uint32_t id)
{
	return profile_string(profile, profile_function(profile, id)->name);
}

static inline const struct profile_frame *
profile_frame(const struct profile *profile, uint32_t id)
{
	return table_row(&profile->frames, id);
}

static inline const struct profile_stack *
profile_stack(const struct profile *profile, uint32_t id)
{
	return table_row(&profile->stacks, id);
}

/** The id of the function in a stack's innermost frame. */
static inline uint32_t
profile_stack_function(const struct profile *profile, uint32_t id)
{
	return profile_frame(profile, profile_stack(profile, id)->frame)
		->function;
}

static inline const struct profile_label *
profile_label(const struct profile *profile, uint32_t id)
{
	return table_row(&profile->labels, id);
}
