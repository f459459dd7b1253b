/* What an exiting member of a group leaves of each kind. Any thread. */
#pragma once

#include "session/query.h"

enum { KIND_JIT_REPORT = KIND_COUNT, DEPARTURE_KIND_COUNT };

struct departure_rules {
	/** Its directory in the group's. */
	const char *name;
	enum { LEAVES_LATEST, LEAVES_EACH, LEAVES_NONE } departure;
	bool has_own_report;
	/** In place of profiler_hand_over(). */
	bool (*hand_over)(const struct query *query, struct profile *profile);
	/** For how long each sample is kept, if they age out one by one. */
	int64_t (*keep_ns)(void);
	/** Whether the query is about something that ends with a process. */
	bool (*needs_living)(const struct query *query);
	/** Whether a whole group has started it, under one id. */
	bool (*has_shared_id)(const struct report *report);
};

extern const struct departure_rules departures[DEPARTURE_KIND_COUNT];

/** Fills a new profile and its notes. False if there is nothing to leave. */
bool
profiler_hand_over(const struct query *query, struct profile *profile);
