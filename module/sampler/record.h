/*
 * What an engine tells the store. A sample refers to functions and objects by
 * key, and each key is defined by a record before its first use in an epoch.
 */
#pragma once

#include "sampler/ring.h"
#include "sampler/stack.h"

enum record_type {
	RECORD_SAMPLE = 1,
	RECORD_FUNCTION,
	RECORD_NAME,
	RECORD_OBJECT
};

/** The weight of a sample that was asked for by a signal, not by a clock. */
enum { WEIGHT_ONCE = 0 };

struct record_frame {
	/** A function's or an object's key, a built-in's id, or a state. */
	uint64_t key;
	/** A line, or an address in the object. */
	uint32_t position;
	uint32_t function_start : 29;
	uint32_t kind : 3;
};

struct sample_record {
	struct record_header header;
	/** On CLOCK_MONOTONIC. */
	int64_t time_ns;
	int64_t weight_ns;
	struct sample_facts facts;
	uint32_t frame_count;
	/** Innermost first. */
	struct record_frame frames[];
};

struct definition {
	struct record_header header;
	uint64_t key;
	/** Keys of earlier epochs are defined anew before they are used again.
	 */
	uint32_t epoch;
};

/* These three end with the NUL of their last field. */

struct function_record {
	struct definition definition;
	struct function_origin origin;
};

/** A name by which a caller knows a function. */
struct name_record {
	struct definition definition;
	char name[FUNCTION_NAME_MAX];
};

struct object_record {
	struct definition definition;
	struct object_identity identity;
};

/** The ring, and the count of what did not fit in it. */
struct channel {
	struct {
		_Atomic uint64_t samples, weight_ns;
	} dropped[VM_STATE_COUNT];
	struct ring ring;
};
