/*
 * What tells one kind of profile from another. Windows, routes, bindings,
 * groups and the role all go by this table, whose rows are in
 * analysis/profile/kinds.def. Any member may be left out.
 */
#pragma once

#include "analysis/profile/profile.h"
#include "base/options.h"

struct query;
struct sample_record;
struct source;
struct start_options;
struct store;
struct window;
struct window_sample;

/** Each has a recorder of its own, since one may interrupt another. */
enum record_source {
	/* Those of the clocks. */
	SOURCE_CPU,
	SOURCE_WAITS,
	SOURCE_PARKED,
	/** No source: in the store, it stands for all further VMs. */
	SOURCE_FURTHER,
#define KIND(NAME, name, count)                                                \
	SOURCE_OF_##NAME, SOURCE_LAST_OF_##NAME = SOURCE_OF_##NAME + (count)-1,
#include "analysis/profile/kinds.def"
#undef KIND
	SOURCE_COUNT
};

#define SOURCE_BIT(source) (1U << (source))

/** These tell where the thread is, and every VM has them. */
enum { SOURCES_OF_THREAD = SOURCE_BIT(SOURCE_CPU) | SOURCE_BIT(SOURCE_WAITS) };

static inline bool
source_is_of_thread(enum record_source source)
{
	return (SOURCE_BIT(source) & SOURCES_OF_THREAD) != 0;
}

/** What a member of a group leaves behind when it exits. */
enum departure { DEPARTURE_LATEST, DEPARTURE_EACH, DEPARTURE_NONE };

struct kind {
	/** With it, the kind is `ljprof.NAME` and `/profile/NAME`. */
	const char *name;
	/** The options of a start, or NULL if it is never started. */
	const char *const *options;
	/** In their place over HTTP. */
	const char *const *http_options;
	/** Those of a download, or NULL if it has none. */
	const char *const *query_options;
	/** Follows `/profile/NAME` in the route of its download. */
	const char *download_suffix;
	/** Its own, from SOURCE_OF_NAME on. With none, it takes its clock's. */
	const struct source *const *sources;
	/** It covers only the first VM, and is refused to others. */
	bool needs_first_vm;
	/** A start over HTTP goes on with the stopped one. */
	bool resumes;
	/** How many may run at once, and are kept; by default one. */
	int running_max, kept_max;
	enum departure departure;

	/** Reads the options that are its own, after the common ones. */
	int (*parse)(struct options options, struct start_options *start,
		     struct error *error);

	/* In place of the usual steps of profiler.h, with no lock held. */

	int (*start)(struct start_options *options, struct report *report,
		     struct error *error);
	int (*stop)(const struct query *query, struct report *report,
		    struct error *error);
	/** For a kind without windows. NULL on failure. */
	json_t *(*report)(struct error *error);
	/** Likewise: whether a group has started it, and it still runs. */
	bool (*runs_for_group)(void);
	/** Makes a profile on the spot. Returns 1 to leave that to a window. */
	int (*take)(const struct query *query, struct profile *profile,
		    struct error *error);
	/** The caller is a reader, and the profile has the window's report. */
	int (*export)(struct window *window, const struct query *query,
		      struct profile *profile, struct error *error);
	/** Adds to a profile of any kind that is about to be written. */
	void (*annotate)(struct profile *profile);

	/* For a member of a group that exits. */

	/** In place of profiler_hand_over(). */
	bool (*hand_over)(const struct query *query, struct profile *profile);
	/** For how long each sample is kept, if they age out one by one. */
	int64_t (*keep_ns)(void);
	/** Whether the query is about something that ends with a process. */
	bool (*needs_living)(const struct query *query);
	/** Whether a whole group has started it, under one id. */
	bool (*has_shared_id)(const struct report *report);

	/* Its windows, under the store's lock. */

	/** Of `state` in the window, and of a row in its table `sites`. */
	size_t state_size, row_size;
	/** Before a window runs, also when it has run before. */
	void (*configure)(struct window *window,
			  const struct start_options *options);
	/** In place of rows by time, which count intervals. */
	void (*add)(struct store *store, struct window *window,
		    struct window_sample sample, enum record_source source,
		    const struct sample_record *record);
	void (*add_dropped)(struct window *window, enum record_source source,
			    enum vm_state state, uint64_t samples,
			    int64_t weight);
	/** While it runs: before a report; once the rings are empty. */
	void (*update)(struct window *window), (*tend)(struct window *window);
	/** In eviction, for what it can give up. */
	void (*prune)(struct store *store, struct window *window);
	void (*close)(struct store *store, struct window *window);
	void (*destroy)(struct window *window);

	/* The rest runs without the store's lock. */

	/** After `close`, under the session's lock. */
	void (*closed)(void);
	/** In each round of the worker's upkeep. */
	void (*upkeep)(void);
	/** Whether it has files to complete; the host's last wait for them. */
	bool (*is_unfinished)(void);
	void (*finish)(void);
	void (*after_fork)(void);
};

extern const struct kind *const kinds[KIND_COUNT];

/** The bits of the sources that a window of it takes. */
uint32_t
kind_sources(enum profile_kind kind, enum profile_clock clock);

/** One that is a kind's own, or NULL. */
const struct source *
kinds_find_source(enum record_source source);

/** As messages call it. */
static inline const char *
kind_name(enum profile_kind kind)
{
	return kinds[kind]->name != NULL ? kinds[kind]->name : "profiler";
}

/** What every download takes. */
#define QUERY_OPTIONS "format", "label", "max_samples"

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

/** Calls that function of each kind that has it. */
#define KINDS_CALL(function, ...)                                              \
	do {                                                                   \
		for (int each = 0; each < KIND_COUNT; each++) {                \
			if (kinds[each]->function != NULL)                     \
				kinds[each]->function(__VA_ARGS__);            \
		}                                                              \
	} while (0)
