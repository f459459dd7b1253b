/* Interns sets of labels, and knows which values are still needed. */
#include "session/store/label_sets.h"

#include <stdio.h>
#include <string.h>

#include "session/store/label_strings.h"

/** A pair with no value only hides others, and is left out. */
static bool
push_label(struct store *store, uint32_t *set, int pair, int64_t time_ns)
{
	if (pair < 0 || label_value_of(pair) == 0)
		return true;
	struct label_use *use = label_use_of(pair);
	if (use->first_ns == 0)
		use->first_ns = time_ns;
	use->last_ns = clock_ns(CLOCK_MONOTONIC);
	*set = table_intern(&store->labels, &(struct store_label){*set, pair});
	return *set != 0;
}

/** The application's own value for a key wins. */
static bool
push_host_label(struct store *store, uint32_t *set,
		const struct sample_record *record, enum host_key key,
		const char *value)
{
	if (*value == '\0')
		return true;
	for (uint32_t i = 0; i < record->labels.count; i++) {
		if (strcmp(label_key_text(record->labels.pairs[i]),
			   host_key_names[key]) == 0)
			return true;
	}
	int pair = label_intern_for_host(key, value);
	if (pair >= 0 && label_value_of(pair) == LABEL_OVERFLOW &&
	    clock_ns(CLOCK_MONOTONIC) >= store->recycle_after) {
		store->recycle_after = deadline_in(LABEL_RECYCLE_NS);
		store_recycle_labels(store, NULL);
		pair = label_intern_for_host(key, value);
	}
	return push_label(store, set, pair, record->time_ns);
}

bool
store_intern_labels(struct store *store, const struct sample_record *record,
		    uint32_t *set)
{
	const struct sample_labels *labels = &record->labels;
	const struct host_facts *host = &labels->host;
	char worker[sizeof("-2147483648")] = "";
	if (host->worker != 0)
		snprintf(worker, sizeof(worker), "%d", host->worker);
	bool has_room =
		push_host_label(store, set, record, HOST_WORKER, worker) &&
		push_host_label(store, set, record, HOST_THREAD,
				host->thread) &&
		push_host_label(store, set, record, HOST_FIBER, host->fiber) &&
		push_host_label(store, set, record, host->place_key,
				host->place) &&
		push_host_label(store, set, record, HOST_PHASE, host->phase);
	for (uint32_t i = 0; i < labels->count && has_room; i++)
		has_room = push_label(store, set, labels->pairs[i],
				      record->time_ns);
	return has_room;
}

void
store_warn_of_overflow(const struct store *store, struct window *window,
		       uint32_t set)
{
	while (set != 0) {
		const struct store_label *label =
			table_row(&store->labels, set);
		uint64_t key_bit = UINT64_C(1) << label_key_of(label->pair);
		set = label->rest;
		if (label_value_of(label->pair) != LABEL_OVERFLOW ||
		    (window->overflowed_keys & key_bit) != 0)
			continue;
		window->overflowed_keys |= key_bit;
		report_warn(&window->report,
			    "label '%s' has more than %d values in use, and "
			    "the rest show as " LABEL_OVERFLOW_TEXT,
			    label_key_text(label->pair), LABEL_OVERFLOW - 1);
	}
}

/** A sample may come a moment after its window's end has been noted. */
static bool
overlaps_a_window(void *context, const struct label_use *use)
{
	const struct store *store = context;
	for (const struct window *at = store->windows; at != NULL;
	     at = at->next) {
		if (use->last_ns >= at->opened_ns && at->sources != 0 &&
		    (at->report.running ||
		     use->first_ns <= at->opened_ns + at->report.duration_ns +
					      100 * NS_PER_MS))
			return true;
	}
	return false;
}

bool
store_recycle_labels(struct store *store, const struct pair_set *in_vm)
{
	return label_recycle(in_vm, overlaps_a_window, store);
}
