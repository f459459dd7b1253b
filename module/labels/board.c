/* Keeps the labels of each coroutine. See board.h for where it runs. */
#include "labels/board.h"

#include <string.h>

#include "base/pages.h"
#include "base/signal_chain.h"
#include "base/util.h"
#include "vm/c_frame.h"
#include "vm/proto.h"

enum {
	PROBES_MAX = 8,
	/*
	 * From an FFI call's frame to the interpreter's; less than a fiber's
	 * stack.
	 */
	CALL_REACH = 8 << 10,
};

/** Boards are reused and never freed, since a handler may be reading one. */
static struct label_board *_Atomic boards;

/** Stands in `owner` while a board is being made ready. */
#define BOARD_TAKEN ((uintptr_t)1)

struct label_board *
board_of(uintptr_t global)
{
	struct label_board *board = boards;
	while (board != NULL && board->owner != global)
		board = board->next;
	return board;
}

static struct label_board *
board_take(void)
{
	for (struct label_board *board = boards; board != NULL;
	     board = board->next) {
		uintptr_t none = 0;
		if (atomic_compare_exchange_strong(&board->owner, &none,
						   BOARD_TAKEN))
			return board;
	}
	struct label_board *board = pages_map(sizeof(*board));
	if (board == NULL)
		return NULL;
	board->owner = BOARD_TAKEN;
	board->next = boards;
	while (!atomic_compare_exchange_weak(&boards, &board->next, board))
		continue;
	return board;
}

struct label_board *
board_open(const struct vm *vm, uintptr_t marker_function,
	   uintptr_t holder_table)
{
	struct label_board *board = board_of(vm->global);
	if (board == NULL && (board = board_take()) == NULL)
		return NULL;
	board->vm = *vm;
	board->vm.mode = PEEK_BY_LOAD;
	board->marker = proto_of_function(&board->vm, marker_function);
	board->given = table_first_value(&board->vm, holder_table);
	board->owner = vm->global;
	return board;
}

void
board_close(uintptr_t global)
{
	struct label_board *board = global != 0 ? board_of(global) : NULL;
	if (board == NULL)
		return;
	madvise(board->coroutines, sizeof(board->coroutines), MADV_DONTNEED);
	if (board->cache.count > 0)
		memset(&board->cache, 0, sizeof(board->cache));
	board->owner = 0;
}

static size_t
place_of(uintptr_t thread, int probe)
{
	return (hash_mix(0, thread) + probe) % BOARD_SIZE;
}

const struct coroutine_labels *
board_find(const struct label_board *board, uintptr_t thread)
{
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		const struct coroutine_labels *labels =
			&board->coroutines[place_of(thread, probe)];
		if (labels->thread == thread)
			return labels;
		if (labels->thread == 0)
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

/**
 * Of the places that a coroutine may have, one whose own has been collected,
 * or else that of the coroutine unchanged for longest.
 */
static struct coroutine_labels *
place_to_give_up(struct label_board *board, uintptr_t thread)
{
	struct vm vm = careful_view(&board->vm);
	struct coroutine_labels *oldest = NULL;
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		struct coroutine_labels *labels =
			&board->coroutines[place_of(thread, probe)];
		if (!vm_has_thread(&vm, labels->thread))
			return labels;
		if (oldest == NULL ||
		    board->clock - labels->stamp > board->clock - oldest->stamp)
			oldest = labels;
	}
	return oldest;
}

static struct coroutine_labels *
place_to_take(struct label_board *board, uintptr_t thread)
{
	for (int probe = 0; probe < PROBES_MAX; probe++) {
		struct coroutine_labels *labels =
			&board->coroutines[place_of(thread, probe)];
		if (is_empty(labels))
			return labels;
	}
	return place_to_give_up(board, thread);
}

static struct coroutine_labels *
board_add(struct label_board *board, uintptr_t thread)
{
	struct coroutine_labels *taken = place_to_take(board, thread);
	*taken = (struct coroutine_labels){.thread = taken->thread};
	atomic_signal_fence(memory_order_seq_cst);
	taken->thread = thread;
	return taken;
}

/** The VM's own note is stale when an error follows a switch of fibers. */
static uintptr_t
running_thread(const struct vm *vm)
{
	uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
	uintptr_t c_frame = c_frame_near(vm, sp, CALL_REACH);
	if (c_frame == 0) {
		struct vm careful = careful_view(vm);
		c_frame = c_frame_scan(&careful, sp);
	}
	return c_frame != 0 ? VM_REF(vm, c_frame, c_frame.thread) : 0;
}

static struct coroutine_labels *
labels_here(struct label_board *board)
{
	/* A finalizer may still run after the board has been closed. */
	uintptr_t thread = board->owner == board->vm.global
				   ? running_thread(&board->vm)
				   : 0;
	if (thread == 0)
		return NULL;
	struct coroutine_labels *labels =
		(struct coroutine_labels *)board_find(board, thread);
	if (labels == NULL)
		labels = board_add(board, thread);
	labels->stamp = ++board->clock;
	return labels;
}

int
board_set(struct label_board *board, int pair)
{
	struct coroutine_labels *labels = labels_here(board);
	int place = -1;
	for (int i = BARE_LABELS_MAX - 1; labels != NULL && i >= 0; i--) {
		if (labels->bare[i] == 0) {
			place = i;
		} else if (label_key_of(labels->bare[i]) ==
			   label_key_of(pair)) {
			place = i;
			break;
		}
	}
	if (place < 0)
		return labels == NULL || label_value_of(pair) == 0;
	labels->bare_top[place] = labels->top;
	labels->bare[place] = label_value_of(pair) != 0 ? pair : 0;
	return 1;
}

int
board_push(struct label_board *board)
{
	const struct vm *vm = &board->vm;
	struct coroutine_labels *labels = labels_here(board);
	if (labels == NULL)
		return 0;
	label_pair pairs[SCOPED_LABELS_MAX];
	uintptr_t table =
		vm_value_object(vm, peek64(vm->mode, board->given), VM_TABLE);
	int count = pair_cache_read(&board->cache, vm, table, pairs,
				    SCOPED_LABELS_MAX);
	for (int i = 0; i < count; i++) {
		labels->scoped[labels->top % SCOPED_LABELS_MAX] =
			pairs[i] | (i == 0 ? LABEL_OPENS_SCOPE : 0);
		atomic_signal_fence(memory_order_seq_cst);
		labels->top++;
	}
	return count;
}

void
board_pop(struct label_board *board)
{
	struct coroutine_labels *labels = labels_here(board);
	if (labels == NULL)
		return;
	label_pair pair;
	do {
		label_pair *last =
			&labels->scoped[--labels->top % SCOPED_LABELS_MAX];
		atomic_signal_fence(memory_order_seq_cst);
		pair = *last;
		*last = 0;
	} while (pair != 0 && (pair & LABEL_OPENS_SCOPE) == 0);
	for (int i = 0; i < BARE_LABELS_MAX; i++) {
		if ((int8_t)(labels->bare_top[i] - labels->top) > 0)
			labels->bare_top[i] = labels->top;
	}
}
