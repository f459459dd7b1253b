/*
 * The profiler as the front ends see it. Any thread. With the async engine no
 * call waits for the VM.
 *
 * Error codes: EINVAL for bad input, EALREADY for a manual profile that runs
 * already, ESRCH for one that does not, EBUSY for a conflict with another
 * engine, profiler or VM, ENOENT for no such profile. Any other is a lack of
 * something: memory, disk, an engine, or a VM that answers in time.
 */
#pragma once

#include "reading/labels/pair.h"
#include "session/query.h"
#include "session/start_options.h"

/** Adds to parsed options the settings that their kind resumes with, if any. */
int
profiler_prepare_resume(struct start_options *start, struct error *error);

/** A copy of those, or NULL. */
json_t *
profiler_settings(enum profile_kind kind);

/** From another member of a group, unless the kind has run here. */
void
profiler_inherit_settings(enum profile_kind kind, const json_t *given);

/** Scrapes may overlap each other and the one profile of each other kind. */
int
profiler_start(const struct start_options *given, struct report *report,
	       struct error *error);

/** A scrape is kept from its start until this call, however many follow. */
void
profiler_release_scrape(uint32_t id);

/* These two go by the query's kind and id alone. */

int
profiler_stop(const struct query *query, struct report *report,
	      struct error *error);

/** Before the first manual profile, it is an idle report with id 0. */
int
profiler_report(const struct query *query, struct report *report,
		struct error *error);

/** The reports of the profiles still kept, oldest first; NULL for no memory. */
json_t *
profiler_list(json_t *(*to_json)(const struct report *report));

/**
 * Appends the profile as a file, also a running one. The report is set before
 * the first byte.
 */
int
profiler_export(const struct query *query, struct buffer *out,
		struct report *report, struct error *error);

/** Fills a new profile from one that is kept, by the query's kind and id. */
int
profiler_read(const struct query *query, struct profile *profile,
	      struct error *error);

/**
 * For a host that is ending: gives the running history the CPU time that still
 * waits for a sample, without a stack. See reading/capture/cpu_account.c.
 */
void
profiler_settle_history(void);

/** How much the latest history keeps; 0 without one. */
int64_t
profiler_history_keep_ns(void);

int
profiler_save(const struct query *query, const char *path,
	      struct report *report, struct error *error);

/** What this process's first VM is doing now, as text or as a JSON document. */
int
profiler_stack(bool as_json, struct buffer *out, struct error *error);

/** Draws ids from a counter shared with other processes; NULL ends that. */
void
profiler_share_ids(_Atomic uint32_t *latest);

/** Frees label values that neither a sample nor `in_vm` has. True if any. */
bool
profiler_recycle_labels(const struct pair_set *in_vm);

/* The rest is for the kinds. */

/** Under the session's lock. */
typedef void
window_opened(struct window *window, const struct start_options *options);

/** With no lock. */
typedef int
window_closed(struct window *window, struct error *error);

/** The usual start. `opened` may be NULL. */
int
profiler_open(const struct start_options *options, window_opened *opened,
	      struct report *report, struct error *error);

int
profiler_close(const struct query *query, window_closed *closed,
	       struct report *report, struct error *error);

/** Keeps the window in the store until session_release(). NULL on failure. */
struct window *
profiler_acquire(const struct query *query, struct report *report,
		 struct error *error);

/** As vms_caveat(), with no lock held. */
bool
profiler_caveat(char text[WARNING_SIZE_MAX]);

/** Fills a new profile and its notes. False if there is nothing to leave. */
bool
profiler_hand_over(const struct query *query, struct profile *profile);
