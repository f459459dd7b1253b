/* Gathers the labels of a sample. Signal-safe. */
#pragma once

#include "sampler/record.h"
#include "sampler/walker.h"

/**
 * For the walk just made. An inner coroutine's labels override its resumer's.
 */
void
sample_labels_gather(struct sample_labels *labels, struct walker *walker);
