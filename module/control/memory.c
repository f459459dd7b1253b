/* Measures the memory, and keeps the figures beside the history. Any thread. */
#include "control/memory.h"

#include <errno.h>
#include <unistd.h>

#include "base/json_text.h"
#include "control/profiler.h"
#include "control/recording.h"
#include "control/session.h"
#include "memory/host_figures.h"
#include "memory/kernel_figures.h"
#include "memory/retained.h"
#include "probe/malloc.h"
#include "probe/probe.h"
#include "vm/objects.h"

#define HOST_TIMEOUT_NS (50 * NS_PER_MS)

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

static struct target
current_target(void)
{
	pthread_mutex_lock(&session.lock);
	struct target target = session.sampler.target;
	pthread_mutex_unlock(&session.lock);
	return target;
}

int
retained_take(const struct query *query, struct profile *profile,
	      struct error *error)
{
	struct target target = current_target();
	if (vm_probed_layout(error) == NULL)
		return -1;
	if (target.state == NULL)
		return error_set(error, ENODEV, "the VM has been closed");
	return retained_profile(&target.vm, query->max_pause_ns, profile,
				error);
}

static uint64_t
own_memory(void)
{
	uint64_t size = session.store.budget.used + MAX(work_memory.used, 0);
	for (int source = 0; source < SOURCE_COUNT; source++)
		size += session.sampler.recorders[source] != NULL
				? sizeof(struct recorder)
				: 0;
	return size;
}

static void
measure(struct memory_figures *figures, int64_t host_timeout_ns)
{
	struct target target = current_target();
	struct mapped_memory mapped = mapped_memory();
	target.vm.mode = PEEK_BY_SYSCALL;
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		getpid(),
		MEMORY_LJPROF + 1,
		{[MEMORY_RSS] = resident_memory().all,
		 [MEMORY_LUA_HEAP] =
			 target.state != NULL ? vm_heap_size(&target.vm) : 0,
		 [MEMORY_MALLOC] = mapped.malloc_heaps + malloc_mapped_bytes(),
		 [MEMORY_MCODE] = mapped.machine_code,
		 [MEMORY_LJPROF] = own_memory()}};
	host_figures_add(figures, &target, host_timeout_ns);
}

void
memory_measure(struct memory_figures *figures)
{
	measure(figures, HOST_TIMEOUT_NS);
}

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
	const struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
	if (history != NULL && (history->report.id != series.history_id ||
				series.pid != getpid())) {
		series.history_id = history->report.id;
		series.pid = getpid();
		series.step_ns = NS_PER_SECOND;
		series.count = 0;
	}
	return history;
}

void
memory_upkeep(void)
{
	int64_t now = clock_ns(CLOCK_REALTIME);
	store_lock(&session.store);
	const struct window *history = follow_history();
	bool is_due = history != NULL && history->report.running &&
		      (series.count == 0 ||
		       now / series.step_ns !=
			       series.points[series.count - 1].time_ns /
				       series.step_ns);
	int64_t keep_ns = is_due ? history->keep_ns : 0;
	store_unlock(&session.store);
	if (!is_due)
		return;
	struct memory_figures point;
	measure(&point, 0);
	store_lock(&session.store);
	if (series.count == POINTS_MAX)
		make_room(now - keep_ns);
	series.points[series.count++] = point;
	store_unlock(&session.store);
}

json_t *
memory_points(int64_t from_ns, int64_t to_ns)
{
	struct buffer copy = {0};
	store_lock(&session.store);
	follow_history();
	for (uint32_t i = 0; i < series.count; i++) {
		if (series.points[i].time_ns >= from_ns &&
		    series.points[i].time_ns < to_ns)
			buffer_append(&copy, &series.points[i],
				      sizeof(*series.points));
	}
	store_unlock(&session.store);
	json_t *json = copy.failed ? NULL : json_array();
	const struct memory_figures *points = (const void *)copy.data;
	for (size_t i = 0; i < copy.size / sizeof(*points); i++)
		json = json_with_item(json, memory_point_to_json(&points[i]));
	buffer_destroy(&copy);
	return json;
}

json_t *
memory_history(const struct query *query, struct error *error)
{
	struct report report;
	if (profiler_report(&(struct query){.kind = KIND_HISTORY}, &report,
			    error) != 0)
		return NULL;
	store_lock(&session.store);
	const struct window *history = follow_history();
	int64_t oldest_ns = report.started_ns + report.duration_ns -
			    (history != NULL ? history->keep_ns : 0);
	store_unlock(&session.store);
	json_t *points =
		memory_points(MAX(query->from_ns, oldest_ns),
			      query->to_ns != 0 ? query->to_ns : INT64_MAX);
	struct disk_query disk;
	if (recording_select(query, KIND_HISTORY, &disk)) {
		disk.selection.own_end_ns = oldest_ns;
		points = archive_add_memory(&disk.selection, points, error);
		if (points == NULL)
			return NULL;
	}
	points = json_sorted(points, "time", false);
	if (points == NULL)
		error_out_of_memory(error);
	return points;
}
