/* Keeps a fixed number of points, ever further apart. Any thread. */
#include "store/memory_series.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"

enum { POINTS_MAX = 1024 };

/** Under the store's lock. */
static struct {
	/** Those of one history, in one process. */
	uint32_t history_id;
	pid_t pid;
	int64_t step_ns;
	uint32_t count;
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
	const struct window *history = store_latest_window(store, KIND_HISTORY);
	if (history != NULL && (history->report.id != series.history_id ||
				series.pid != getpid())) {
		series.history_id = history->report.id;
		series.pid = getpid();
		series.step_ns = NS_PER_SECOND;
		series.count = 0;
	}
	return history;
}

bool
memory_series_is_due(struct store *store)
{
	int64_t now = clock_ns(CLOCK_REALTIME);
	store_lock(store);
	const struct window *history = follow_history(store);
	bool is_due = history != NULL && history->report.running &&
		      (series.count == 0 ||
		       now / series.step_ns !=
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
	if (series.count == POINTS_MAX)
		make_room(point->time_ns -
			  (history != NULL ? history->keep_ns : 0));
	series.points[series.count++] = *point;
	store_unlock(store);
}

json_t *
memory_series_points(struct store *store, int64_t from_ns, int64_t to_ns)
{
	struct buffer copy = {0};
	store_lock(store);
	follow_history(store);
	for (uint32_t i = 0; i < series.count; i++) {
		if (series.points[i].time_ns >= from_ns &&
		    series.points[i].time_ns < to_ns)
			buffer_append(&copy, &series.points[i],
				      sizeof(*series.points));
	}
	store_unlock(store);
	json_t *json = copy.failed ? NULL : json_array();
	const struct memory_figures *points = (const void *)copy.data;
	for (size_t i = 0; i < copy.size / sizeof(*points); i++)
		json = json_with_item(json, memory_point_to_json(&points[i]));
	buffer_destroy(&copy);
	return json;
}
