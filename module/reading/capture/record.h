/*
 * What an engine tells the store. A sample refers to functions and objects by
 * key, and each key is defined by a record before its first use in an epoch.
 *
 * A key is a hash of the content, since prototypes and libraries are freed and
 * their addresses reused.
 */
#pragma once

#include "reading/capture/ring.h"
#include "reading/capture/stack.h"
#include "reading/hosts/host.h"
#include "reading/labels/pair.h"

enum record_type {
	RECORD_SAMPLE = 1,
	RECORD_FUNCTION,
	RECORD_NAME,
	RECORD_OBJECT
};

enum { SAMPLE_LABELS_MAX = 19 };

struct sample_labels {
	uint16_t count;
	/** Each of another key. One with no value hides an outer one. */
	label_pair pairs[SAMPLE_LABELS_MAX];
	struct host_facts host;
};

/** What a sample of the heap adds. */
struct allocation {
	/** Its place among the tracked blocks, or 0. */
	uint32_t block;
	/** How many allocations like it the sample stands for. */
	float objects;
	/** Of a block from malloc(): which use of the place it is. */
	uint32_t serial;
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
	/** Nanoseconds, or bytes from the heap. */
	int64_t weight;
	/**
	 * What the wall clock adds: the thread's wait for a CPU since the last
	 * sample.
	 */
	int64_t delay_ns;
	/** The part of that in which it was preempted, not woken. */
	int64_t preempted_ns;
	struct allocation allocation;
	struct sample_labels labels;
	struct sample_facts facts;
	uint32_t frame_count;
	/** Innermost first. */
	struct record_frame frames[];
};

/**
 * A struct function_origin, a name or a struct object_identity follows, and
 * ends with the NUL of its last field.
 */
struct definition {
	struct record_header header;
	uint64_t key;
	/** Keys of earlier epochs are defined anew before their next use. */
	uint32_t epoch;
};

/** A name by which a caller knows a function. */
struct name_record {
	struct definition definition;
	char name[FUNCTION_NAME_MAX];
};

/** The ring, and the count of what did not fit in it. */
struct channel {
	/** Its number in the session. */
	int source;
	/** Of a VM besides the first. The store has those in a list. */
	bool is_further, is_listed;
	struct channel *next;
	/** Waits for the next sample of a clock. */
	_Atomic int64_t delay_ns, preempted_ns;
	/** CPU time that the clock still owed when it was stopped or reset. */
	_Atomic int64_t unsampled_ns;
	/** Of parked tasks: each has been looked at since this time. */
	_Atomic int64_t covered_ns;
	struct {
		_Atomic uint64_t samples, weight;
	} dropped[SAMPLE_STATE_COUNT];
	struct ring ring;
};
