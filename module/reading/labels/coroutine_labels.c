/* The labels of each coroutine. See the header for where it runs. */
#include "reading/labels/coroutine_labels.h"

#include <string.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/util.h"
#include "reading/hosts/nginx.h"
#include "reading/signal/chain.h"
#include "reading/vm/c_frame.h"
#include "reading/vm/proto.h"

enum {
	/** With fewer, a few thousand live coroutines may fill all of them. */
	PROBES_MAX = 16,
	/*
	 * From an FFI call's frame to the interpreter's; less than a fiber's
	 * stack.
	 */
	CALL_REACH = 8 << 10,
};

/** There is one writer, so no instruction needs to lock the bus. */
#define SET(field, value)                                                      \
	atomic_store_explicit(&(field), value, memory_order_release)

/** Tables are reused and never freed, since a handler may be reading one. */
static struct label_table *_Atomic tables;

_Atomic bool labels_mark_requests;

/** Stands in `owner` while a table is being made ready. */
#define LABEL_TABLE_TAKEN ((uintptr_t)1)

struct label_table *
label_table_of(uintptr_t global)
{
	struct label_table *table = tables;
	while (table != NULL && table->owner != global)
		table = table->next;
	return table;
}

static struct label_table *
label_table_take(void)
{
	for (struct label_table *table = tables; table != NULL;
	     table = table->next) {
		uintptr_t none = 0;
		if (atomic_compare_exchange_strong(&table->owner, &none,
						   LABEL_TABLE_TAKEN))
			return table;
	}
	struct label_table *table = pages_map(sizeof(*table));
	if (table == NULL)
		return NULL;
	table->owner = LABEL_TABLE_TAKEN;
	table->next = tables;
	while (!atomic_compare_exchange_weak(&tables, &table->next, table))
		continue;
	return table;
}

struct label_table *
label_table_open(const struct vm *vm, uintptr_t marker_function,
		 uintptr_t holder_table)
{
	struct label_table *table = label_table_of(vm->global);
	if (table == NULL && (table = label_table_take()) == NULL)
		return NULL;
	table->vm = *vm;
	table->vm.mode = PEEK_BY_LOAD;
	table->marker = proto_of_function(&table->vm, marker_function);
	table->given = table_first_value(&table->vm, holder_table);
	table->owner = vm->global;
	return table;
}

void
label_table_close(uintptr_t global)
{
	struct label_table *table = global != 0 ? label_table_of(global) : NULL;
	if (table == NULL)
		return;
	/* The kernel does not take back pages that the host has locked. */
	if (madvise(table->coroutines, sizeof(table->coroutines),
		    MADV_DONTNEED) != 0)
		memset(table->coroutines, 0, sizeof(table->coroutines));
	if (table->cache.count > 0)
		memset(&table->cache, 0, sizeof(table->cache));
	table->owner = 0;
}

static size_t
place_of(uintptr_t coroutine, int probe)
{
	return (hash_mix(0, coroutine) + probe) % LABEL_TABLE_SIZE;
}

const struct coroutine_labels *
label_table_find(const struct label_table *table, uintptr_t coroutine)
{
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		const struct coroutine_labels *labels =
			&table->coroutines[place_of(coroutine, probe)];
		if (labels->coroutine == coroutine)
			return labels;
		if (labels->coroutine == 0)
			break;
	}
	return NULL;
}

static bool
is_empty(const struct coroutine_labels *labels)
{
	label_pair any =
		labels->scoped[(uint8_t)(labels->top - 1) % SCOPED_LABELS_MAX];
	for (int i = 0; i < BARE_LABELS_MAX; i++)
		any |= labels->bare[i];
	return any == 0;
}

/** For reading where a pointer may be wrong: recovery may be off just now. */
static struct vm
careful_view(const struct vm *vm)
{
	struct vm careful = *vm;
	careful.mode = signal_chain_peek_mode_here();
	return careful;
}

static bool
is_alive(const struct label_table *table, const struct vm *vm,
	 const struct coroutine_labels *labels)
{
	if ((labels->coroutine & LABEL_OF_CONNECTION) == 0)
		return vm_has_coroutine(vm, labels->coroutine);
	return nginx_owner_lives(
		vm, (struct nginx_owner){
			    labels->coroutine - LABEL_OF_CONNECTION,
			    table->serials[labels - table->coroutines]});
}

/**
 * Of the places that a coroutine may have, one whose own has been collected,
 * or else that of the coroutine unchanged for longest.
 */
static struct coroutine_labels *
place_to_give_up(struct label_table *table, uintptr_t coroutine)
{
	struct vm vm = careful_view(&table->vm);
	struct coroutine_labels *oldest = NULL;
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		struct coroutine_labels *labels =
			&table->coroutines[place_of(coroutine, probe)];
		if (!is_alive(table, &vm, labels))
			return labels;
		if (oldest == NULL ||
		    table->clock - labels->stamp > table->clock - oldest->stamp)
			oldest = labels;
	}
	return oldest;
}

static struct coroutine_labels *
place_to_take(struct label_table *table, uintptr_t coroutine)
{
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		struct coroutine_labels *labels =
			&table->coroutines[place_of(coroutine, probe)];
		if (is_empty(labels))
			return labels;
	}
	return place_to_give_up(table, coroutine);
}

static void
clear_bare(struct coroutine_labels *labels)
{
	for (int i = 0; i < BARE_LABELS_MAX; i++)
		SET(labels->bare[i], 0);
}

static void
clear(struct coroutine_labels *labels)
{
	for (int i = 0; i < SCOPED_LABELS_MAX; i++)
		SET(labels->scoped[i], 0);
	clear_bare(labels);
}

static struct coroutine_labels *
label_table_add(struct label_table *table, uintptr_t coroutine)
{
	struct coroutine_labels *taken = place_to_take(table, coroutine);
	clear(taken);
	SET(taken->coroutine, coroutine);
	size_t place = taken - table->coroutines;
	SET(table->taken[place / 64],
	    table->taken[place / 64] | UINT64_C(1) << place % 64);
	return taken;
}

/** The VM's own note is stale when an error follows a switch of fibers. */
static uintptr_t
running_coroutine(const struct vm *vm)
{
	uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
	uintptr_t c_frame = c_frame_near(vm, sp, CALL_REACH);
	if (c_frame == 0) {
		struct vm careful = careful_view(vm);
		c_frame = c_frame_scan(&careful, sp);
	}
	return c_frame != 0 ? VM_REF(vm, c_frame, c_frame.coroutine) : 0;
}

static uintptr_t
coroutine_here(const struct label_table *table)
{
	/* A finalizer may still run after the table has been closed. */
	return table->owner == table->vm.global ? running_coroutine(&table->vm)
						: 0;
}

static struct coroutine_labels *
labels_to_write(struct label_table *table, uintptr_t coroutine)
{
	if (coroutine == 0)
		return NULL;
	struct coroutine_labels *labels =
		(struct coroutine_labels *)label_table_find(table, coroutine);
	if (labels == NULL)
		labels = label_table_add(table, coroutine);
	SET(labels->stamp, ++table->clock);
	return labels;
}

uintptr_t
label_table_next(const struct label_table *table, uintptr_t *place)
{
	while (*place < LABEL_TABLE_SIZE) {
		uint64_t taken = table->taken[*place / 64] >> *place % 64;
		if (taken == 0) {
			*place += 64 - *place % 64;
			continue;
		}
		*place += __builtin_ctzll(taken);
		const struct coroutine_labels *labels =
			&table->coroutines[(*place)++];
		if (labels->scoped[(uint8_t)(labels->top - 1) %
				   SCOPED_LABELS_MAX] != 0)
			return labels->coroutine;
	}
	return 0;
}

bool
label_table_mark(struct label_table *table, struct pair_set *used)
{
	for (const struct label_table *other = tables; other != NULL;
	     other = other->next) {
		if (other != table && other->owner != 0)
			return false;
	}
	struct vm vm = careful_view(&table->vm);
	for (int place = 0; place < LABEL_TABLE_SIZE; place++) {
		struct coroutine_labels *labels = &table->coroutines[place];
		if (labels->coroutine == 0 || is_empty(labels))
			continue;
		if (!is_alive(table, &vm, labels))
			clear(labels);
		for (int i = 0; i < SCOPED_LABELS_MAX; i++)
			pair_set_add(used,
				     labels->scoped[i] & ~LABEL_OPENS_SCOPE);
		for (int i = 0; i < BARE_LABELS_MAX; i++)
			pair_set_add(used, labels->bare[i]);
	}
	return true;
}

static bool
wants_recycling(const struct label_table *table, label_pair pair)
{
	return label_value_of(pair) == LABEL_OVERFLOW &&
	       clock_ns(CLOCK_MONOTONIC) >= table->recycle_after;
}

static bool
set_bare(struct label_table *table, uintptr_t key, uint64_t serial, int pair)
{
	struct coroutine_labels *labels = labels_to_write(table, key);
	_Atomic uint64_t *set_for = &table->serials[labels - table->coroutines];
	if (*set_for != serial) {
		clear_bare(labels);
		SET(*set_for, serial);
	}
	int place = -1;
	for (int i = BARE_LABELS_MAX - 1; i >= 0; i--) {
		if (labels->bare[i] == 0) {
			place = i;
		} else if (label_key_of(labels->bare[i]) ==
			   label_key_of(pair)) {
			place = i;
			break;
		}
	}
	if (place < 0)
		return label_value_of(pair) == 0;
	SET(labels->bare_top[place], labels->top);
	SET(labels->bare[place], label_value_of(pair) != 0 ? pair : 0);
	return true;
}

int
label_table_set(struct label_table *table, int pair)
{
	if (wants_recycling(table, pair))
		return -1;
	uintptr_t coroutine = coroutine_here(table);
	if (coroutine == 0)
		return 1;
	struct nginx_owner owner = nginx_owner_of(&table->vm, coroutine);
	if (owner.serial == 0)
		return set_bare(table, coroutine, 0, pair);
	if (!set_bare(table, owner.connection | LABEL_OF_CONNECTION,
		      owner.serial, pair))
		return 0;
	if (label_table_find(table, coroutine) != NULL)
		set_bare(table, coroutine, owner.serial, pair);
	return 1;
}

int
label_table_push(struct label_table *table)
{
	const struct vm *vm = &table->vm;
	struct coroutine_labels *labels =
		labels_to_write(table, coroutine_here(table));
	if (labels == NULL)
		return 0;
	label_pair pairs[SCOPED_LABELS_MAX];
	uintptr_t given =
		vm_value_object(vm, peek64(vm->mode, table->given), VM_TABLE);
	int count = pair_cache_read(&table->cache, vm, given, pairs,
				    SCOPED_LABELS_MAX);
	for (int i = 0; i < count; i++) {
		if (wants_recycling(table, pairs[i]))
			return -1;
	}
	if (labels_mark_requests)
		SET(table->opened_at[labels - table->coroutines]
				    [labels->top % SCOPED_LABELS_MAX],
		    table->clock);
	for (int i = 0; i < count; i++) {
		uint8_t top = labels->top;
		SET(labels->scoped[top % SCOPED_LABELS_MAX],
		    pairs[i] | (i == 0 ? LABEL_OPENS_SCOPE : 0));
		SET(labels->top, top + 1);
	}
	return count;
}

void
label_table_pop(struct label_table *table)
{
	struct coroutine_labels *labels =
		labels_to_write(table, coroutine_here(table));
	if (labels == NULL)
		return;
	label_pair pair;
	do {
		uint8_t top = labels->top - 1;
		SET(labels->top, top);
		pair = labels->scoped[top % SCOPED_LABELS_MAX];
		SET(labels->scoped[top % SCOPED_LABELS_MAX], 0);
	} while (pair != 0 && (pair & LABEL_OPENS_SCOPE) == 0);
	for (int i = 0; i < BARE_LABELS_MAX; i++) {
		if ((int8_t)(labels->bare_top[i] - labels->top) > 0)
			SET(labels->bare_top[i], labels->top);
	}
}
