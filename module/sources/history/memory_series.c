/* Keeps a fixed number of points, ever further apart. Any thread. */
#include "sources/history/memory_series.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "session/session.h"
#include "sources/memory/memory.h"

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
follow_history(void)
{
	struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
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

void
memory_series_upkeep(void)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	store_lock(&session.store);
	const struct window *history = follow_history();
	bool is_due = history != NULL && history->report.running &&
		      (series.count == 0 ||
		       window_steady_ns(history, now) / series.step_ns !=
			       series.points[series.count - 1].time_ns /
				       series.step_ns);
	store_unlock(&session.store);
	if (!is_due)
		return;
	struct memory_figures point;
	memory_glance(&point, session_target());
	store_lock(&session.store);
	history = follow_history();
	if (history != NULL) {
		point.time_ns = whole_ms(
			window_steady_ns(history, clock_ns(CLOCK_MONOTONIC)));
		if (series.count == POINTS_MAX)
			make_room(point.time_ns - history->keep_ns);
		series.points[series.count++] = point;
	}
	store_unlock(&session.store);
}

json_t *
memory_series_points(int64_t stepped_ns, int64_t from_ns, int64_t to_ns)
{
	struct buffer copy = {0};
	store_lock(&session.store);
	follow_history();
	for (uint32_t i = 0; i < series.count; i++) {
		struct memory_figures point = series.points[i];
		point.time_ns += stepped_ns;
		if (point.time_ns >= from_ns && point.time_ns < to_ns)
			buffer_append(&copy, &point, sizeof(point));
	}
	store_unlock(&session.store);
	json_t *json = copy.failed ? NULL : json_array();
	const struct memory_figures *points = (const void *)copy.data;
	for (size_t i = 0; i < copy.size / sizeof(*points); i++)
		json = json_with_item(json, memory_point_to_json(&points[i]));
	buffer_destroy(&copy);
	return json;
}
