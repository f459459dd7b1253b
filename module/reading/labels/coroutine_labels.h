/*
 * Which labels each coroutine of a VM has. Lua writes it through the FFI, which
 * keeps a trace whole; samplers read it, also in a signal handler.
 *
 * Nothing reports that a coroutine was abandoned, and its address is soon
 * reused. So with_labels() calls its function through a marker function, and a
 * sample takes only as many of the latest scopes as it sees marker frames:
 *
 *   scoped:  | stale | stale | tenant | route user |    stack: marker, marker
 *                              ^ opens  ^ opens     ^ top
 *
 * On nginx a bare label belongs to the request, and is kept under the address
 * of its connection. A coroutine's own copy only ranks it among the scopes.
 */
#pragma once

#include <stdatomic.h>

#include "reading/labels/pair_cache.h"

enum {
	SCOPED_LABELS_MAX = 16,
	BARE_LABELS_MAX = 6,
	LABEL_TABLE_SIZE = 1 << 15
};

/** On the first pair of a scope. */
enum { LABEL_OPENS_SCOPE = 1 << 15 };

/** Added to a connection's address, which then stands for a coroutine's. */
enum { LABEL_OF_CONNECTION = 1 };

/**
 * Fills a cache line. Only the VM's thread writes it. Other threads read it at
 * any time, and keep what they have read only if the task has not run since.
 */
struct coroutine_labels {
	_Atomic uintptr_t coroutine;
	/** When it was last written, to tell which to give up. */
	_Atomic uint32_t stamp;
	/** A ring, whose free places are 0. */
	_Atomic label_pair scoped[SCOPED_LABELS_MAX];
	_Atomic label_pair bare[BARE_LABELS_MAX];
	/** `top` when each was set: it overrides the scopes below that. */
	_Atomic uint8_t bare_top[BARE_LABELS_MAX];
	_Atomic uint8_t top;
};

struct label_table {
	_Alignas(64) struct coroutine_labels coroutines[LABEL_TABLE_SIZE];
	/** For each place of `scoped` that opens a scope, the `clock` then. */
	_Atomic uint32_t opened_at[LABEL_TABLE_SIZE][SCOPED_LABELS_MAX];
	/** On nginx, the serial of the owner for which `bare` was set. */
	_Atomic uint64_t serials[LABEL_TABLE_SIZE];
	/** A bit for each of `coroutines` that has ever been taken. */
	_Atomic uint64_t taken[LABEL_TABLE_SIZE / 64];
	struct pair_cache cache;
	struct vm vm;
	/** The VM's `global`, once the table is ready; 0 while it is free. */
	_Atomic uintptr_t owner;
	/** The marker's prototype. */
	_Atomic uintptr_t marker;
	/** Those of with_labels() and of its tail calls, which stacks hide. */
	_Atomic uintptr_t wrappers[3];
	/** The Lua value in which with_labels() leaves its table. */
	uintptr_t given;
	uint32_t clock;
	/** From then on, an overflow asks Lua to have old values recycled. */
	int64_t recycle_after;
	struct label_table *next;
};

/**
 * The VM's table, made if need be, or NULL for no memory. The table has one
 * field, for `given`. The VM's thread.
 */
struct label_table *
label_table_open(const struct vm *vm, uintptr_t marker_function,
		 uintptr_t holder_table);

void
label_table_close(uintptr_t global);

/** NULL until the VM uses a label. Signal-safe. */
struct label_table *
label_table_of(uintptr_t global);

/** NULL if it has none. Signal-safe. */
const struct coroutine_labels *
label_table_find(const struct label_table *table, uintptr_t coroutine);

/** The first coroutine with a scope from `place` on, which it moves; or 0. */
uintptr_t
label_table_next(const struct label_table *table, uintptr_t *place);

/**
 * Adds the pairs that coroutines have. False if another VM has labels too. The
 * VM's thread.
 */
bool
label_table_mark(struct label_table *table, struct pair_set *used);

/* Called through the FFI, for the running coroutine. */

/** Sets or clears a bare label. Returns 0 if there are too many, and -1 to ask
 * for recycling first. */
int
label_table_set(struct label_table *table, int pair);

/**
 * Opens a scope with the labels of `given`, and returns how many it has. With
 * 0 there is no scope; -1 says that the cache lacks one of them, or asks for
 * recycling.
 */
int
label_table_push(struct label_table *table);

/** Ends the latest scope. */
void
label_table_pop(struct label_table *table);

/** While it is set, scopes are told apart, as requests. */
extern _Atomic bool labels_mark_requests;
