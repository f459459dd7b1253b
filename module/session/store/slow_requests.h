/*
 * What is particular to the window on slow requests. It gathers the samples of
 * every request, since any may turn out slow, and drops those of the quick ones
 * once they have ended. Under the store's lock.
 */
#pragma once

#include "session/store/store.h"

/** Notes a sample that found a request on the thread. */
void
requests_note_busy(struct window *window, enum record_source source,
		   const struct sample_record *record);

/** The innermost Lua frame of another request that kept the thread, or NULL. */
const struct record_frame *
requests_find_busy(const struct window *window,
		   const struct sample_record *record);

/** Returns whether the request has turned slow with this sample. */
bool
requests_add(struct window *window, struct window_sample sample,
	     const struct sample_record *record);

static inline const struct request_entry *
request_entry(const struct window *window, uint32_t number)
{
	return table_row(&window->requests.entries, number);
}

/** Whether it is among the latest slow ones. */
bool
request_is_listed(const struct window *window,
		  const struct request_entry *entry);

/** Whether it is listed, or is one of the quick ones that stand for the rest.
 */
bool
request_is_kept(const struct window *window, const struct request_entry *entry);

/** Requests that were last seen before this time have ended. */
int64_t
requests_horizon(const struct store *store, const struct window *window);

/** Unique by chance among all runs, and exact in a double. */
uint64_t
request_id(const struct window *window, const struct request_entry *entry);

bool
requests_need_pruning(const struct window *window);

/** Needs the rows but not the lock. Returns how many rows have gone. */
uint32_t
requests_prune(struct window *window, int64_t horizon_ns);
