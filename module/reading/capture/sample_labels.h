/* Gathers the labels of a sample. Signal-safe. */
#pragma once

#include "reading/capture/record.h"
#include "reading/capture/walker.h"

/** After a walk of the task with that key, or with 0 of the running code. */
void
sample_labels_read(struct sample_labels *labels, struct walker *walker,
		   uintptr_t task);
