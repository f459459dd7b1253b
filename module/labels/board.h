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
 */
#pragma once

#include <stdatomic.h>

#include "labels/dictionary.h"
#include "vm/layout.h"

enum { SCOPED_LABELS_MAX = 16, BARE_LABELS_MAX = 6, BOARD_SIZE = 1 << 15 };

/** On the first pair of a scope. */
enum { LABEL_OPENS_SCOPE = 1 << 15 };

/** Fills a cache line. */
struct coroutine_labels {
	uintptr_t thread;
	/** When it was last written, to tell which to give up. */
	uint32_t stamp;
	/** A ring, whose free places are 0. */
	label_pair scoped[SCOPED_LABELS_MAX];
	label_pair bare[BARE_LABELS_MAX];
	/** `top` when each was set: it overrides the scopes below that. */
	uint8_t bare_top[BARE_LABELS_MAX];
	uint8_t top;
};

struct label_board {
	_Alignas(64) struct coroutine_labels coroutines[BOARD_SIZE];
	struct vm vm;
	/** The VM's `global`, once the board is ready; 0 while it is free. */
	_Atomic uintptr_t owner;
	/** The marker's prototype. */
	uintptr_t marker;
	uint32_t clock;
	struct label_board *next;
};

/** The VM's board, made if need be. NULL for no memory. The VM's thread. */
struct label_board *
board_open(const struct vm *vm, uintptr_t marker_function);

void
board_close(uintptr_t global);

/** NULL until the VM uses a label. Signal-safe. */
struct label_board *
board_of(uintptr_t global);

/** NULL if it has none. Signal-safe. */
const struct coroutine_labels *
board_find(const struct label_board *board, uintptr_t thread);

/* Called through the FFI, for the running coroutine. */

/** Sets or clears a bare label. Returns 0 if there are too many. */
int
board_set(struct label_board *board, int pair);

/**
 * Adds a pair to the scope, or opens a new one with it. Returns 0 if the
 * coroutine is not known, and then nothing has changed.
 */
int
board_push(struct label_board *board, int pair, bool opens_scope);

/** Ends the latest scope. */
void
board_pop(struct label_board *board);
