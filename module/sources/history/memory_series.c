/* Keeps a fixed number of points, ever further apart. Any thread. */
#include "sources/history/memory_series.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"

enum { POINTS_MAX = 1024 };

/** Under the store's lock. */
static struct {
	/** Those of one history, in one process. */
	uint64_t lineage;
	pid_t pid;
	int64_t step_ns;
	uint32_t count;
	/** Their times are steady: see window_steady_ns(). */
	struct memory_figures points[POINTS_MAX];
} series;

/** Forgets what is too old, or else every other point. */
static void
make_room(int64_t oldest_ns)
{
	bool is_aged = series.points[POINTS_MAX / 4].time_ns < oldest_ns;
	uint32_t count = 0;
	for (uint32_t i = 0; i < series.count; i++) {
		if (is_aged ? series.points[i].time_ns >= oldest_ns
			    : i % 2 != 0)
			series.points[count++] = series.points[i];
	}
	series.count = count;
	series.step_ns *= is_aged ? 1 : 2;
}

/** Follows the latest history, and returns it. */
static const struct window *
follow_history(const struct store *store)
{
	struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL)
		window_follow_clock(history);
	if (history != NULL &&
	    (history->lineage != series.lineage || series.pid != getpid())) {
		series.lineage = history->lineage;
		series.pid = getpid();
		series.step_ns = NS_PER_SECOND;
		series.count = 0;
	}
	return history;
}

bool
memory_series_is_due(struct store *store)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	store_lock(store);
	const struct window *history = follow_history(store);
	bool is_due = history != NULL && history->report.running &&
		      (series.count == 0 ||
		       window_steady_ns(history, now) / series.step_ns !=
			       series.points[series.count - 1].time_ns /
				       series.step_ns);
	store_unlock(store);
	return is_due;
}

void
memory_series_add(struct store *store, const struct memory_figures *point)
{
	store_lock(store);
	const struct window *history = follow_history(store);
	if (history != NULL) {
		int64_t now = whole_ms(
			window_steady_ns(history, clock_ns(CLOCK_MONOTONIC)));
		if (series.count == POINTS_MAX)
			make_room(now - history->keep_ns);
		series.points[series.count] = *point;
		series.points[series.count++].time_ns = now;
	}
	store_unlock(store);
}

json_t *
memory_series_points(struct store *store, int64_t from_ns, int64_t to_ns)
{
	store_lock(store);
	const struct window *history = follow_history(store);
	int64_t stepped_ns = history != NULL ? history->report.stepped_ns : 0;
	store_unlock(store);
	return memory_series_points_as_of(store, stepped_ns, from_ns, to_ns);
}

json_t *
memory_series_points_as_of(struct store *store, int64_t stepped_ns,
			   int64_t from_ns, int64_t to_ns)
{
	struct buffer copy = {0};
	store_lock(store);
	follow_history(store);
	for (uint32_t i = 0; i < series.count; i++) {
		struct memory_figures point = series.points[i];
		point.time_ns += stepped_ns;
		if (point.time_ns >= from_ns && point.time_ns < to_ns)
			buffer_append(&copy, &point, sizeof(point));
	}
	store_unlock(store);
	json_t *json = copy.failed ? NULL : json_array();
	const struct memory_figures *points = (const void *)copy.data;
	for (size_t i = 0; i < copy.size / sizeof(*points); i++)
		json = json_with_item(json, memory_point_to_json(&points[i]));
	buffer_destroy(&copy);
	return json;
}
