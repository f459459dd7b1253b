/* Measures the memory, now and for the history. Any thread. */
#include "session/memory.h"

#include <unistd.h>

#include "base/json_text.h"
#include "base/os/subject.h"
#include "command/remote.h"
#include "reading/probe/malloc.h"
#include "reading/vm/objects.h"
#include "session/past.h"
#include "session/profiler.h"
#include "session/recording.h"
#include "session/session.h"
#include "session/store/memory_series.h"
#include "sources/memory/host_figures.h"
#include "sources/memory/kernel_figures.h"

#define HOST_TIMEOUT_NS (50 * NS_PER_MS)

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

static int
add_lua_heap(const struct process *process, pid_t worker, void *bytes)
{
	(void)worker;
	peek_from(&process->memory);
	*(uint64_t *)bytes += process->memory.pid == subject.pid
				      ? vm_heap_size(&process->vm)
				      : 0;
	peek_from(NULL);
	return 0;
}

/** From outside, the figure of malloc() would lack its largest blocks. */
static void
measure_remote(struct memory_figures *figures)
{
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		subject.pid,
		MEMORY_LUA_HEAP + 1,
		{[MEMORY_RSS] = resident_memory().all}};
	remote_visit_vms(add_lua_heap, &figures->bytes[MEMORY_LUA_HEAP]);
}

static void
measure(struct memory_figures *figures, struct target target,
	struct mapped_memory mapped, int64_t host_timeout_ns)
{
	if (subject.pid != 0) {
		measure_remote(figures);
		return;
	}
	target.vm.mode = PEEK_BY_SYSCALL;
	*figures = (struct memory_figures){
		clock_ns(CLOCK_REALTIME) / NS_PER_MS * NS_PER_MS,
		getpid(),
		MEMORY_LJPROF + 1,
		{[MEMORY_RSS] = resident_memory().all,
		 [MEMORY_LUA_HEAP] =
			 target.state != NULL ? vm_heap_size(&target.vm) : 0,
		 [MEMORY_MALLOC] = mapped.thread_heaps + malloc_counted_bytes(),
		 [MEMORY_MCODE] = mapped.machine_code,
		 [MEMORY_LJPROF] = own_memory()}};
	struct further_memory further = vms_further_memory();
	figures->bytes[MEMORY_LUA_HEAP] += further.lua_heap;
	figures->bytes[MEMORY_LJPROF] += further.own;
	host_figures_add(figures, &target, host_timeout_ns);
}

void
memory_measure(struct memory_figures *figures)
{
	measure(figures, session_target(), mapped_memory(), HOST_TIMEOUT_NS);
}

void
memory_glance(struct memory_figures *figures, struct target target)
{
	measure(figures, target, recent_mapped_memory(), 0);
}

void
memory_upkeep(void)
{
	struct memory_figures point;
	if (!memory_series_is_due(&session.store))
		return;
	memory_glance(&point, session_target());
	memory_series_add(&session.store, &point);
}

json_t *
memory_history(const struct query *query, struct error *error)
{
	struct report report;
	if (profiler_report(&(struct query){.kind = KIND_HISTORY}, &report,
			    error) != 0)
		return NULL;
	store_lock(&session.store);
	const struct window *history =
		store_latest_window(&session.store, KIND_HISTORY);
	int64_t oldest_ns = report.started_ns + report.duration_ns -
			    (history != NULL ? history->keep_ns : 0);
	store_unlock(&session.store);
	json_t *points = memory_series_points_as_of(
		&session.store, report.stepped_ns,
		MAX(query->from_ns, oldest_ns),
		query->to_ns != 0 ? query->to_ns : INT64_MAX);
	struct disk_query disk;
	if (recording_select(query, KIND_HISTORY, &disk)) {
		disk_query_end_at(&disk, &report, oldest_ns);
		points = past_add_notes(points, &disk.selection, NOTE_MEMORY,
					query->warnings, error);
		if (points == NULL)
			return NULL;
	}
	points = json_sorted(points, "time", false);
	if (points == NULL)
		error_out_of_memory(error);
	return points;
}
