/* Follows requests by their samples. Under the store's lock. */
#include "sources/requests/rows/slow_requests.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"
#include "session/store/collect.h"
#include "session/store/eviction.h"

/** Fewer intervals on the thread are no cause of anybody's wait. */
enum { BUSY_INTERVALS_MIN = 3, PRUNING_MIN = 256, QUICK_KEPT_MAX = 2000 };

/** Lua prints 14 digits of a number. */
#define ID_MAX UINT64_C(99999999999999)

/** A quick request is kept this much longer, in case samples come late. */
#define PRUNING_DELAY_NS NS_PER_SECOND

static void
requests_note_busy(struct window *window, enum record_source source,
		   const struct sample_record *record)
{
	struct request_log *log = request_log(window);
	int64_t interval_ns = window->report.interval_ns,
		from_ns = record->time_ns - record->weight - record->delay_ns;
	struct busy_spell *spell =
		&log->spells[source][log->latest_spells[source]];
	if (spell->request != record->labels.host.request ||
	    from_ns > spell->to_ns + interval_ns) {
		if (spell->to_ns - spell->from_ns >=
		    BUSY_INTERVALS_MIN * interval_ns)
			log->latest_spells[source] =
				(log->latest_spells[source] + 1) %
				BUSY_SPELLS_MAX;
		spell = &log->spells[source][log->latest_spells[source]];
		*spell = (struct busy_spell){record->labels.host.request,
					     .from_ns = from_ns};
	}
	spell->to_ns = record->time_ns;
	uint32_t i = 0;
	while (i < record->frame_count && record->frames[i].kind != FRAME_LUA)
		i++;
	if (i < record->frame_count)
		spell->frame = record->frames[i];
}

static const struct record_frame *
requests_find_busy(const struct window *window,
		   const struct sample_record *record)
{
	const struct request_log *log = request_log(window);
	int64_t interval_ns = window->report.interval_ns;
	for (size_t i = 0; i < lengthof(log->spells) * BUSY_SPELLS_MAX; i++) {
		const struct busy_spell *spell =
			&log->spells[i / BUSY_SPELLS_MAX][i % BUSY_SPELLS_MAX];
		if (spell->frame.key != 0 &&
		    spell->request != record->labels.host.request &&
		    spell->to_ns - spell->from_ns >=
			    BUSY_INTERVALS_MIN * interval_ns &&
		    record->time_ns >= spell->from_ns &&
		    record->time_ns <= spell->to_ns + interval_ns / 2)
			return &spell->frame;
	}
	return NULL;
}

static void
note_sighting(struct window *window, struct request_entry *entry,
	      const struct sample_record *record)
{
	int64_t half_ns = window->report.interval_ns / 2,
		began_ns =
			record->time_ns - MIN(record->weight / 2, 2 * half_ns);
	/* The host's note of the start is exact, unless the clock was set. */
	int64_t noted_ns =
		record->labels.host.started_ns -
		(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
	if (record->labels.host.started_ns != 0 && noted_ns <= record->time_ns)
		began_ns = noted_ns;
	entry->began_ns = entry->ended_ns != 0 ? MIN(entry->began_ns, began_ns)
					       : began_ns;
	entry->ended_ns = MAX(entry->ended_ns, record->time_ns + half_ns);
	if (entry->serial == 0 && entry->ended_ns - entry->began_ns >=
					  request_log(window)->slower_than_ns)
		entry->serial = ++request_log(window)->slow_count;
}

/** Returns whether the request has turned slow with this sample. */
static bool
add_row(struct window *window, struct window_sample sample,
	const struct sample_record *record)
{
	uint64_t slow_before = request_log(window)->slow_count;
	struct window_sample key = sample;
	key.count = key.samples = key.trace = 0;
	key.time_ms = table_intern(&request_log(window)->entries,
				   &record->labels.host.request);
	uint32_t row =
		key.time_ms != 0 ? table_intern(&window->sites, &key) : 0;
	sample.is_dropped |= row == 0;
	window_sample_count(&sample, &window->report);
	if (key.time_ms != 0)
		note_sighting(
			window,
			table_row(&request_log(window)->entries, key.time_ms),
			record);
	if (row != 0)
		((struct request_row *)table_row(&window->sites, row))
			->elapsed_ns += record->weight + record->preempted_ns;
	return request_log(window)->slow_count != slow_before;
}

/** A wait beside a request that keeps the thread shows that one's function. */
void
requests_add(struct store *store, struct window *window,
	     struct window_sample sample, enum record_source source,
	     const struct sample_record *record)
{
	const struct record_frame *busy = NULL;
	if (source_is_of_thread(source))
		requests_note_busy(window, source, record);
	else
		busy = requests_find_busy(window, record);
	if (busy != NULL && sample.stack != 0) {
		const struct record_frame added[] = {
			{.kind = FRAME_BLOCKED, .key = BLOCKED_BY_ANOTHER},
			*busy,
			record->frames[0]};
		const struct profile_stack *top =
			table_row(&store->stacks, sample.stack);
		uint32_t id = top->caller;
		for (size_t i = 0; i < lengthof(added) && id != 0; i++)
			id = store_intern_call(store, id, &added[i]);
		sample.stack = id != 0 ? id : sample.stack;
	}
	store->totals.slow_requests +=
		add_row(window, sample, record) && !window->is_private;
}

bool
request_is_listed(const struct window *window,
		  const struct request_entry *entry)
{
	const struct request_log *log = request_log(window);
	return entry->serial != 0 &&
	       log->slow_count - entry->serial < log->keep;
}

bool
request_is_kept(const struct window *window, const struct request_entry *entry)
{
	uint32_t stride = request_log(window)->quick_stride;
	return entry->serial != 0
		       ? request_is_listed(window, entry)
		       : stride != 0 &&
				 hash_mix(0, entry->request) % stride == 0;
}

int64_t
requests_horizon(const struct store *store, const struct window *window)
{
	const struct channel *parked = store->channels[SOURCE_PARKED];
	if (!window->report.running || parked == NULL)
		return DEADLINE_NEVER;
	/* One that is on the thread is seen only once that gets a CPU. */
	return MIN(parked->covered_ns, store->thread_seen_ns) -
	       2 * window->report.interval_ns;
}

uint64_t
request_id(const struct window *window, const struct request_entry *entry)
{
	return (window->lineage % ID_MAX + entry->serial) % ID_MAX + 1;
}

/** Needs the rows but not the lock. Returns how many rows have gone. */
static uint32_t
drop_ended(struct window *window, int64_t horizon_ns)
{
	struct table *entries = &request_log(window)->entries,
		     *rows = &window->sites;
	uint32_t row_count = rows->count;
	uint32_t *numbers = memory_new(entries->count + 1, sizeof(*numbers)),
		 *kept_rows = memory_new(row_count + 1, sizeof(*kept_rows));
	if (numbers != NULL && kept_rows != NULL) {
		uint32_t quick_count = 0;
		for (uint32_t id = 1; id <= entries->count; id++) {
			const struct request_entry *entry =
				table_row(entries, id);
			numbers[id] = entry->ended_ns + PRUNING_DELAY_NS >=
					      horizon_ns ||
				      request_is_kept(window, entry);
			quick_count += entry->serial == 0 &&
				       request_is_kept(window, entry);
		}
		if (quick_count > QUICK_KEPT_MAX)
			request_log(window)->quick_stride *= 2;
		table_compact(entries, numbers);
		for (uint32_t id = 1; id <= row_count; id++) {
			struct window_sample *key = table_row(rows, id);
			kept_rows[id] = key->time_ms = numbers[key->time_ms];
		}
		table_compact(rows, kept_rows);
		table_reindex(entries);
		table_reindex(rows);
		request_log(window)->pruned_count = entries->count;
	}
	memory_free(numbers);
	memory_free(kept_rows);
	return row_count - rows->count;
}

void
requests_prune(struct store *store, struct window *window)
{
	const struct request_log *log = request_log(window);
	int64_t horizon_ns = requests_horizon(store, window);
	if (log->entries.count < 2 * log->pruned_count + PRUNING_MIN ||
	    !store_borrow_rows(store))
		return;
	uint32_t row_count = drop_ended(window, horizon_ns);
	store_return_rows(store);
	store->garbage_rows += row_count;
	store->has_garbage |= row_count > 0;
}
