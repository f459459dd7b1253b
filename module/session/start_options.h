/* What a profile is started with. Any thread. */
#pragma once

#include "analysis/profile/report.h"
#include "base/options.h"

enum {
	INTERVAL_MS_DEFAULT = 10,
	SECONDS_MAX = 7 * 24 * 3600,
	SCRAPE_SECONDS_MAX = 3600
};

struct start_options {
	enum profile_origin origin;
	enum profile_mode mode;
	enum profile_clock clock;
	/** ENGINE_COUNT picks the best one that works here. */
	enum profile_engine engine;
	/** For the heap, bytes. */
	int64_t interval_ns;
	/** For the history. */
	int64_t keep_ns;
	/** Also keeps it there. Owned by the options; only from Lua. */
	const char *directory;
	uint64_t max_bytes;
	/** Whatever else its kind takes. */
	int64_t own[4];
	/** The options as they were given, or NULL. Borrowed. */
	json_t *given;
	/** See struct window. The opener is its first reader. */
	bool is_private;
	/** It goes on with the stopped profile of its kind, if there is one. */
	bool resumes;
	/** A group has asked for it, and the application's own replaces it. */
	bool is_adopted;
	/** 0 takes the next one. */
	uint32_t id;
	/** 0 runs until stopped. */
	int64_t duration_ns;
	/** Belongs to the parsed options. Only Lua may give one. */
	const char *path;
	/** For `directory` and `path`: the kind opens them unlocked. */
	struct recording *recording;
	struct stream *stream;
};

int
start_options_parse(struct options options, enum profile_origin origin,
		    struct start_options *start, struct error *error);
