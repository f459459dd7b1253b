/* Reads the board for the coroutines on a stack. Signal-safe. */
#include "sampler/sample_labels.h"

#include "labels/board.h"

/*
 * nginx's record of a coroutine begins with: data, the coroutine, its parent's
 * record.
 */
enum { NGINX_THREAD = 8, NGINX_PARENT = 16 };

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
add_coroutine(struct sample_labels *labels, const struct label_board *board,
	      uintptr_t thread, const struct lua_frame *frames,
	      uint32_t frame_count)
{
	const struct coroutine_labels *own = board_find(board, thread);
	if (own == NULL)
		return;
	uint32_t scopes = 0;
	for (uint32_t i = 0; i < frame_count; i++)
		scopes += frames[i].proto == board->marker;
	for (int depth = 0; scopes > 0 && depth < SCOPED_LABELS_MAX; depth++) {
		label_pair pair = own->scoped[(uint8_t)(own->top - 1 - depth) %
					      SCOPED_LABELS_MAX];
		if (pair == 0)
			break;
		add_bare(labels, own, depth);
		add_pair(labels, pair);
		scopes -= (pair & LABEL_OPENS_SCOPE) != 0;
	}
	add_bare(labels, own, UINT8_MAX);
}

/** 0 unless nginx runs the coroutine, and its record is still its own. */
static uintptr_t
nginx_record(const struct vm *vm, uintptr_t thread)
{
	uintptr_t record =
		peek64(vm->mode, thread + vm->layout.thread_host_data);
	return peek64(vm->mode, record + NGINX_THREAD) == thread ? record : 0;
}

/**
 * nginx suspends a coroutine that resumes another, so it is not on the stack.
 */
static void
add_nginx_parents(struct sample_labels *labels, const struct label_board *board,
		  struct walker *walker, uintptr_t thread)
{
	const struct vm *vm = &walker->vm;
	uintptr_t record = nginx_record(vm, thread);
	for (int i = 0; record != 0 && i < WALKER_THREADS_MAX; i++) {
		record = peek64(vm->mode, record + NGINX_PARENT);
		thread = peek64(vm->mode, record + NGINX_THREAD);
		if (!vm_is(vm, thread, VM_THREAD) ||
		    nginx_record(vm, thread) != record)
			return;
		uint32_t first = walker->lua.count;
		if (board_find(board, thread) != NULL &&
		    frames_walk_suspended(vm, thread, &walker->lua))
			add_coroutine(labels, board, thread,
				      &walker->lua_frames[first],
				      walker->lua.count - first);
	}
}

void
sample_labels_gather(struct sample_labels *labels, struct walker *walker)
{
	labels->count = 0;
	fiber_read_name(walker->vm.mode, labels->fiber);
	const struct label_board *board =
		walker->met_count > 0 ? board_of(walker->vm.global) : NULL;
	if (board == NULL)
		return;
	for (uint32_t i = 0; i < walker->met_count; i++) {
		const struct thread_frames *met = &walker->met[i];
		add_coroutine(labels, board, met->thread,
			      &walker->lua_frames[met->next],
			      met->end - met->next);
	}
	if (walker->vm.layout.thread_host_data != 0)
		add_nginx_parents(labels, board, walker,
				  walker->met[walker->met_count - 1].thread);
}
