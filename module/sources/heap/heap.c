/* Ties the sources of allocations to their windows. Any thread. */
#include "sources/heap/heap.h"

#include <errno.h>

#include "session/profiler.h"
#include "session/session.h"
#include "session/store/collect.h"
#include "session/store/translation.h"
#include "sources/heap/heap_sites.h"
#include "sources/heap/native_allocations.h"
#include "sources/retained/retained.h"

enum { EVERY_DEFAULT = 512 << 10, EVERY_MAX = 1 << 30 };

static int
parse(struct options options, struct start_options *start, struct error *error)
{
	bool is_native = false;
	start->interval_ns = EVERY_DEFAULT;
	if (option_integer(options, "every", 1, EVERY_MAX, &start->interval_ns,
			   error) != 0 ||
	    option_switch(options, "native", &is_native, error) != 0)
		return -1;
	start->own[HEAP_IS_NATIVE] = is_native;
	return is_native ? native_check_preload(error) : 0;
}

bool
heap_has_native(const struct window *window)
{
	return (window->sources & SOURCE_BIT(SOURCE_NATIVE)) != 0;
}

static void
configure(struct window *window, const struct start_options *options)
{
	window->report.measure = MEASURE_LIVE;
	if (!options->own[HEAP_IS_NATIVE])
		window->sources = SOURCE_BIT(SOURCE_HEAP);
	if (window->opened_ns == 0)
		return;
	heap_clear_live(window, false);
	heap_clear_live(window, true);
	report_warn(&window->report,
		    "sampling was stopped for a while, and blocks from before "
		    "that do not count as live");
}

static void
add(struct store *store, struct window *window, struct window_sample sample,
    enum record_source source, const struct sample_record *record)
{
	(void)store;
	if (source == SOURCE_HEAP)
		heap_add(window, allocations_blocks(), sample, record);
	else
		native_add(window, sample, record);
}

static void
update(struct window *window)
{
	if (allocations_are_displaced())
		report_warn(&window->report,
			    "the host has replaced the VM's allocator, so "
			    "allocations and frees may be missing; start the "
			    "heap profile anew");
}

static void
tend(struct window *window)
{
	struct blocks *blocks = allocations_blocks();
	if (blocks != NULL)
		heap_reap(window, blocks);
}

/** Only a running window has the blocks. The rings have been emptied. */
static void
weigh(struct window *window, bool is_native)
{
	const struct blocks *blocks = allocations_blocks();
	if (window->report.running && is_native)
		native_weigh_live(window);
	else if (window->report.running && blocks != NULL)
		heap_weigh_live(window, blocks);
}

static void
close_window(struct store *store, struct window *window)
{
	store_collect(store);
	weigh(window, false);
	if (heap_has_native(window))
		weigh(window, true);
}

static struct heap_mark *
mark_window(struct store *store, struct window *window)
{
	store_collect(store);
	weigh(window, false);
	struct heap_mark *mark =
		memory_new(1, sizeof(*mark) + (window->sites.count + 1) *
						      sizeof(*mark->sites));
	if (mark == NULL)
		return NULL;
	window_update(window);
	mark->report = window->report;
	mark->site_count = window->sites.count;
	mark->sites[0] = heap_site_memory(&heap_state(window)->lost);
	for (uint32_t id = 1; id <= mark->site_count; id++) {
		store_pause(store);
		store_await_rows(store);
		mark->sites[id] =
			heap_site_memory(table_row(&window->sites, id));
	}
	return mark;
}

struct heap_mark *
heap_mark(struct window *window, struct error *error)
{
	struct report report;
	struct window *latest =
		window != NULL
			? NULL
			: profiler_acquire(&(struct query){.kind = KIND_HEAP},
					   &report, error);
	if (window == NULL && latest == NULL)
		return NULL;
	store_lock(&session.store);
	struct heap_mark *mark =
		mark_window(&session.store, window != NULL ? window : latest);
	store_unlock(&session.store);
	session_release(latest);
	if (mark == NULL)
		error_out_of_memory(error);
	return mark;
}

struct heap_export {
	bool is_native;
	const struct heap_mark *since;
};

static bool
is_wanted(const struct translation *translation,
	  const struct window_sample *row)
{
	const struct heap_export *export = translation->context;
	return row->is_native == export->is_native;
}

static void
add_site(struct translation *translation, const struct window_sample *row,
	 uint32_t number, struct profile_sample sample)
{
	const struct heap_mark *since =
		((struct heap_export *)translation->context)->since;
	struct profile_memory memory =
		heap_site_memory((const struct heap_site *)row);
	if (since != NULL && number <= since->site_count) {
		const struct profile_memory *before = &since->sites[number];
		profile_memory_add(&memory, &(struct profile_memory){
						    -before->allocated_objects,
						    -before->allocated_bytes,
						    -before->live_objects,
						    -before->live_bytes});
	}
	if (since == NULL || (memory.allocated_bytes | memory.live_bytes) != 0)
		profile_add_memory(translation->profile, sample, memory);
}

static void
add_stackless(struct translation *translation, const struct heap_site *site,
	      const char *marker, enum vm_state state)
{
	if (site->allocated_bytes > 0)
		add_site(translation, &site->key, 0,
			 (struct profile_sample){
				 profile_add_marker(translation->profile, 0,
						    marker),
				 .state = state});
}

int
heap_export(struct window *window, bool is_native,
	    const struct heap_mark *since, struct profile *profile,
	    struct error *error)
{
	if (is_native && !heap_has_native(window))
		return error_set(
			error, EINVAL,
			"option 'view' is 'native', but this heap profile was "
			"started without the option 'native'");
	struct heap_export export = {.is_native = is_native};
	struct translation translation =
		translation_begin(&session.store, window, profile);
	translation.is_wanted = is_wanted;
	translation.add = add_site;
	translation.context = &export;
	weigh(window, is_native);
	struct heap_state state = *heap_state(window);
	struct report *report = &profile->report;
	report->measure = is_native ? MEASURE_NATIVE : MEASURE_LIVE;
	if (since != NULL && report->id == since->report.id) {
		export.since = since;
		report->started_ns += since->report.duration_ns;
		report->duration_ns -= since->report.duration_ns;
	} else if (since != NULL) {
		report_warn(report, "the heap profile was started anew "
				    "meanwhile, and this is all of it");
	}
	int status = translation_finish(&translation, error);
	add_stackless(&translation,
		      is_native ? &state.native_lost : &state.lost,
		      FRAME_NAME_DROPPED, 0);
	if (is_native)
		add_stackless(&translation, &state.native_busy,
			      FRAME_NAME_OTHER_THREADS, VM_CFUNC);
	return status;
}

static int export(struct window *window, const struct query *query,
		  struct profile *profile, struct error *error)
{
	return heap_export(window, query->view == MEASURE_NATIVE, query->since,
			   profile, error);
}

static int
take(const struct query *query, struct profile *profile, struct error *error)
{
	return query->view == MEASURE_RETAINED
		       ? retained_take(query, profile, error)
		       : 1;
}

static void
after_fork(void)
{
	allocations_after_fork();
	native_after_fork();
}

/** The blocks end with the process. */
static bool
hand_over_heap(const struct query *query, struct profile *profile)
{
	if (!profiler_hand_over(query, profile))
		return false;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->memory[i].live_objects =
			profile->memory[i].live_bytes = 0;
	profile_set_measure(profile, profile->report.measure);
	return true;
}

/** The departed hold no memory, and have no part in what is to come. */
static bool
heap_needs_living(const struct query *query)
{
	return query->view > MEASURE_LIVE || query->difference_ns != 0;
}

const struct kind kind_heap = {
	.name = "heap",
	.options = OPTIONS("every", "native"),
	.query_options = OPTIONS(QUERY_OPTIONS, "view", "max_pause"),
	.sources = (const struct source *const[]){&source_heap,
						  &source_native_threads,
						  &source_native},
	.needs_first_vm = true,
	.resumes = true,
	.parse = parse,
	.take = take,
	.export = export,
	.state_size = sizeof(struct heap_state),
	.row_size = sizeof(struct heap_site),
	.configure = configure,
	.add = add,
	.add_dropped = heap_add_dropped,
	.update = update,
	.tend = tend,
	.close = close_window,
	.after_fork = after_fork,
	.hand_over = hand_over_heap,
	.needs_living = heap_needs_living,
};
