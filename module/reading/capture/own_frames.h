/* Takes ljprof's own frames out of a walked stack. Signal-safe. */
#pragma once

#include "reading/capture/stack.h"

/** Marks the functions through which the VM enters the heap sampler. */
#define HEAP_SAMPLER_ENTRY __attribute__((section("ljprof_heap")))

/**
 * Drops the frames through which with_labels() calls its function. Where it is
 * at work itself, one FRAME_OWN stays. No frame before the leaf moves.
 */
void
stack_fold_label_frames(struct stack *stack, const struct vm *vm);

/** Makes one FRAME_OWN of the heap sampler and of all that works for it. */
void
stack_fold_heap_sampler(struct stack *stack, const struct vm *vm);
