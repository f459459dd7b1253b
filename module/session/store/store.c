/* The store's lock, and its list of windows. Any thread. */
#include "session/store/store.h"

#include "base/os/futex.h"
#include "base/os/thread.h"
#include "base/util.h"
#include "session/interfaces/subject.h"

#define PAUSE_NS (NS_PER_MS / 20)

/* A thread that ends takes its clock along, and with it one gap at most. */
enum { LISTING_GAPS_PER_AGE = 16 };
#define LISTING_GAP_MAX_NS (2 * NS_PER_SECOND)

void
store_create(struct store *store, size_t memory_cap)
{
	*store = (struct store){
		.budget = {.limit = memory_cap, .is_paged = true},
		.definitions = TABLE_OF(uint64_t, struct store_definition),
		.frames = TABLE_OF(struct record_frame, struct store_frame),
		.stacks = TABLE_OF(struct profile_stack, struct profile_stack),
		.labels = TABLE_OF(struct store_label, struct store_label),
	};
	store->definitions.budget = store->frames.budget =
		store->stacks.budget = store->labels.budget = &store->budget;
	lock_create(&store->lock, LOCK_STORE);
	lock_create(&store->files_lock, LOCK_SYMBOL_FILES);
}

void
store_feed_window(struct store *store, struct window *window)
{
	store->latest_id = MAX(store->latest_id, window->report.id);
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (store->channels[source] != NULL)
			window->first[source] =
				store->channels[source]->ring.head;
	}
}

void
store_add_window(struct store *store, struct window *window)
{
	ASSERT(lock_is_held(LOCK_STORE));
	if (!window->is_private &&
	    (window->report.id == 0 ||
	     store_find_window(store, window->report.id) != NULL))
		window->report.id = store->shared_id != NULL
					    ? ++*store->shared_id
					    : store->latest_id + 1;
	struct window **end = &store->windows;
	while (*end != NULL)
		end = &(*end)->next;
	*end = window;
	window->sites.budget = &store->budget;
	store_feed_window(store, window);
}

static void
list_threads(struct store *store)
{
	struct thread_list list;
	subject->list_threads(&list);
	store_lock(store);
	thread_clocks_follow(&list);
	store_unlock(store);
	store->threads_listed_ns = clock_ns(CLOCK_MONOTONIC);
}

void
store_list_threads(struct store *store)
{
	store->threads_asked_ns = clock_ns(CLOCK_MONOTONIC);
	list_threads(store);
}

void
store_follow_threads(struct store *store)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC),
		age = now - store->threads_asked_ns;
	if (now - store->threads_listed_ns >=
	    MIN(age / LISTING_GAPS_PER_AGE, LISTING_GAP_MAX_NS))
		list_threads(store);
}

struct window *
store_find_window(const struct store *store, uint32_t id)
{
	ASSERT(lock_is_held(LOCK_STORE));
	struct window *window = store->windows;
	while (window != NULL && window->report.id != id)
		window = window->next;
	return window;
}

struct window *
store_latest_window(const struct store *store, enum profile_kind kind)
{
	ASSERT(lock_is_held(LOCK_STORE));
	struct window *latest = NULL;
	for (struct window *window = store->windows; window != NULL;
	     window = window->next) {
		if (window_kind(window) == kind && !window->is_private)
			latest = window;
	}
	return latest;
}

struct window *
store_running_window(const struct store *store, enum profile_kind kind)
{
	ASSERT(lock_is_held(LOCK_STORE));
	struct window *window = store->windows;
	while (window != NULL &&
	       (!window->report.running || window_kind(window) != kind))
		window = window->next;
	return window;
}

void
store_remove_window(struct store *store, struct window *window)
{
	ASSERT(lock_is_held(LOCK_STORE));
	struct window **link = &store->windows;
	while (*link != window)
		link = &(*link)->next;
	*link = window->next;
	store->garbage_rows += window_row_count(window);
	window_delete(window, &store->budget);
	store->has_garbage = true;
	store->history_floor = 0;
}

void
store_lock(struct store *store)
{
	if (lock_try(&store->lock))
		return;
	store->waiter_count++;
	lock_take(&store->lock);
	store->waiter_count--;
}

void
store_unlock(struct store *store)
{
	lock_release(&store->lock);
}

void
store_pause(struct store *store)
{
	ASSERT(lock_is_held(LOCK_STORE));
	if (store->waiter_count == 0)
		return;
	store_unlock(store);
	/* A mutex is not fair: taken again at once, it would stay ours. */
	thread_sleep(PAUSE_NS);
	store_lock(store);
}

void
store_await_rows(struct store *store)
{
	while (store->is_lent) {
		store_unlock(store);
		futex_wait_while(&store->is_lent, true, DEADLINE_NEVER);
		store_lock(store);
	}
}
