/* Gathers the labels of a sample. Signal-safe. */
#pragma once

#include "capture/record.h"
#include "capture/walker.h"

/**
 * For the walk just made. An inner coroutine's labels override its resumer's.
 */
void
sample_labels_read(struct sample_labels *labels, struct walker *walker);
