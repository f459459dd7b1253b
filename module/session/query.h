/* Which profile is wanted, which part of it, and in what format. Any thread. */
#pragma once

#include "analysis/format/format.h"
#include "base/options.h"
#include "session/interfaces/kinds.h"

/** Wherever an id is taken, this is the latest profile of the kind. */
enum { PROFILE_LATEST = 0 };

struct heap_mark;

/** All zeroes names the whole of the latest manual profile. */
struct query {
	enum profile_kind kind;
	uint32_t id;
	/** Of slow requests: the id of one, or 0 for all. */
	uint64_t request;
	const struct format *format;
	/** Belongs to the options. `key:value`, or NULL. */
	const char *label;
	/** Of a profile of memory. MEASURE_TIME leaves it as it is. */
	enum profile_measure view;
	/** Of the view `retained`: how long the host may be paused for it. */
	int64_t max_pause_ns;
	/** Of the history, since the Unix epoch; 0 is no bound. */
	int64_t from_ns, to_ns;
	/** Of what is on disk: none of other processes, or none of these pids.
	 */
	bool is_own_only;
	const json_t *other_members;
	/** Nothing of what is on disk. */
	bool is_memory_only;
	/** Takes the warnings of an answer that has no report, or is NULL. */
	struct report *warnings;
	/** 0 is no limit. */
	uint32_t max_samples;
	/** The viewer's formats get the sampled lines of Lua files. */
	bool shows_source;
	/** See session/for_collectors.h. */
	bool is_for_collectors;
	/** Of the heap: only the change over so long is wanted. Otherwise 0. */
	int64_t difference_ns;
	/** Where that begins, or NULL. */
	const struct heap_mark *since;
};

/** Reads the options that are there; the caller checks their names. */
int
query_parse(struct options options, enum profile_kind kind, struct query *query,
	    struct error *error);

/** Whether it leaves a whole profile as it is. */
bool
query_is_plain(const struct query *query);

/**
 * Applies the view, the label and the limit, sets the report, and then appends
 * the file. Nothing more can be added to the profile.
 */
int
query_write(const struct query *query, struct profile *profile,
	    struct buffer *out, struct report *report, struct error *error);

/** All of that but the writing. */
int
query_apply(const struct query *query, struct profile *profile,
	    struct error *error);
