/* Reads the labels of the coroutines on a stack. Signal-safe. */
#include "capture/sample_labels.h"

#include "base/util.h"
#include "hosts/nginx.h"
#include "labels/coroutine_labels.h"

/** The first value of a key stands. */
static void
add_pair(struct sample_labels *labels, label_pair pair)
{
	pair &= ~LABEL_OPENS_SCOPE;
	for (uint32_t i = 0; i < labels->count; i++) {
		if (label_key_of(labels->pairs[i]) == label_key_of(pair))
			return;
	}
	if (labels->count < SAMPLE_LABELS_MAX)
		labels->pairs[labels->count++] = pair;
}

/**
 * Those that were set with at most `depth` of the present scoped labels above.
 */
static void
add_bare(struct sample_labels *labels, const struct coroutine_labels *own,
	 int depth)
{
	for (int i = 0; i < BARE_LABELS_MAX; i++) {
		if (own->bare[i] != 0 &&
		    (uint8_t)(own->top - own->bare_top[i]) <= depth)
			add_pair(labels, own->bare[i]);
	}
}

static void
add_coroutine(struct sample_labels *labels, const struct label_table *table,
	      uintptr_t coroutine, const struct lua_frame *frames,
	      uint32_t frame_count)
{
	const struct coroutine_labels *own = label_table_find(table, coroutine);
	if (own == NULL)
		return;
	uint32_t scopes = 0;
	for (uint32_t i = 0; i < frame_count; i++)
		scopes += frames[i].proto == table->marker;
	for (int depth = 0; scopes > 0 && depth < SCOPED_LABELS_MAX; depth++) {
		int place = (uint8_t)(own->top - 1 - depth) % SCOPED_LABELS_MAX;
		label_pair pair = own->scoped[place];
		if (pair == 0)
			break;
		add_bare(labels, own, depth);
		add_pair(labels, pair);
		scopes -= (pair & LABEL_OPENS_SCOPE) != 0;
		/* The outermost scope comes last. */
		if (labels_mark_requests && (pair & LABEL_OPENS_SCOPE) != 0)
			labels->host.request =
				hash_mix(hash_mix(0, coroutine),
					 table->opened_at[own -
							  table->coroutines]
							 [place]) |
				1;
	}
	add_bare(labels, own, UINT8_MAX);
}

static void
add_suspended_parents(struct sample_labels *labels,
		      const struct label_table *table, struct walker *walker,
		      uintptr_t coroutine)
{
	const struct vm *vm = &walker->vm;
	for (int i = 0; i < WALKER_COROUTINES_MAX &&
			(coroutine = nginx_parent(vm, coroutine)) != 0;
	     i++) {
		uint32_t first = walker->lua.count;
		if (label_table_find(table, coroutine) != NULL &&
		    frames_walk_suspended(vm, coroutine, &walker->lua))
			add_coroutine(labels, table, coroutine,
				      &walker->lua_frames[first],
				      walker->lua.count - first);
	}
}

static void
add_own_labels(struct sample_labels *labels, struct walker *walker)
{
	const struct label_table *table =
		walker->met_count > 0 ? label_table_of(walker->vm.global)
				      : NULL;
	if (table == NULL)
		return;
	for (uint32_t i = 0; i < walker->met_count; i++) {
		const struct coroutine_frames *met = &walker->met[i];
		add_coroutine(labels, table, met->coroutine,
			      &walker->lua_frames[met->next],
			      met->end - met->next);
	}
	add_suspended_parents(labels, table, walker,
			      walker->met[walker->met_count - 1].coroutine);
}

void
sample_labels_read(struct sample_labels *labels, struct walker *walker,
		   uintptr_t task)
{
	labels->count = 0;
	host_facts_clear(&labels->host);
	add_own_labels(labels, walker);
	const struct host *host = current_host;
	if (host == NULL)
		return;
	uint64_t scope = labels->host.request;
	labels->host.request = 0;
	host->describe(&walker->vm, task, walker->outermost, &labels->host);
	if (labels->host.request == 0)
		labels->host.request = scope;
}
