/* Reads the labels of the coroutines on a stack. Signal-safe. */
#include "reading/capture/walker.h"

#include "base/util.h"
#include "reading/hosts/nginx.h"
#include "reading/labels/coroutine_labels.h"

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

/** Where the labels of one sample come from. */
struct label_source {
	const struct label_table *table;
	/** On nginx, the serial of the sample's owner, and any labels. */
	uint64_t serial;
	const struct coroutine_labels *of_request;
};

static bool
is_current(const struct label_source *source,
	   const struct coroutine_labels *own)
{
	return own != NULL &&
	       source->table->serials[own - source->table->coroutines] ==
		       source->serial;
}

/** Another coroutine of the request may have changed or cleared it since. */
static void
add_latest(struct sample_labels *labels, const struct label_source *source,
	   label_pair pair)
{
	if (source->serial == 0)
		add_pair(labels, pair);
	for (int i = 0; source->of_request != NULL && i < BARE_LABELS_MAX;
	     i++) {
		label_pair latest = source->of_request->bare[i];
		if (label_key_of(latest) == label_key_of(pair))
			add_pair(labels, latest);
	}
}

/** Those set with at most `depth` of the present scoped labels above. */
static void
add_bare(struct sample_labels *labels, const struct label_source *source,
	 const struct coroutine_labels *own, int depth)
{
	if (!is_current(source, own))
		return;
	for (int i = 0; i < BARE_LABELS_MAX; i++) {
		label_pair pair = own->bare[i];
		if (pair != 0 &&
		    (uint8_t)(own->top - own->bare_top[i]) <= depth)
			add_latest(labels, source, pair);
	}
}

static void
add_coroutine(struct sample_labels *labels, const struct label_source *source,
	      uintptr_t coroutine, const struct lua_frame *frames,
	      uint32_t frame_count)
{
	const struct label_table *table = source->table;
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
		add_bare(labels, source, own, depth);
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
	add_bare(labels, source, own, UINT8_MAX);
}

static void
add_suspended_parents(struct sample_labels *labels,
		      const struct label_source *source, struct walker *walker,
		      uintptr_t coroutine)
{
	const struct vm *vm = &walker->vm;
	for (int i = 0; i < WALKER_COROUTINES_MAX &&
			(coroutine = nginx_parent(vm, coroutine)) != 0;
	     i++) {
		uint32_t first = walker->lua.count;
		if (label_table_find(source->table, coroutine) != NULL &&
		    frames_walk_suspended(vm, coroutine, &walker->lua))
			add_coroutine(labels, source, coroutine,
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
	uintptr_t outermost = walker->met[walker->met_count - 1].coroutine;
	struct nginx_owner owner = nginx_owner_of(&walker->vm, outermost);
	struct label_source source = {.table = table, .serial = owner.serial};
	if (owner.serial != 0) {
		const struct coroutine_labels *found = label_table_find(
			table, owner.connection | LABEL_OF_CONNECTION);
		source.of_request = is_current(&source, found) ? found : NULL;
	}
	for (uint32_t i = 0; i < walker->met_count; i++) {
		const struct coroutine_frames *met = &walker->met[i];
		add_coroutine(labels, &source, met->coroutine,
			      &walker->lua_frames[met->next],
			      met->end - met->next);
	}
	add_suspended_parents(labels, &source, walker, outermost);
	add_bare(labels, &source, source.of_request, UINT8_MAX);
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
