/* The labels of the store's samples. Under the store's lock. */
#pragma once

#include "session/store/store.h"

/** False for no room. */
bool
store_intern_labels(struct store *store, const struct sample_record *record,
		    uint32_t *set);

/** Says in the report if a label of the set stands for many values. */
void
store_warn_of_overflow(const struct store *store, struct window *window,
		       uint32_t set);

/**
 * Frees values that no kept sample has; see label_recycle(). The rings must
 * hold none that `in_vm` lacks.
 */
bool
store_recycle_labels(struct store *store, const struct pair_set *in_vm);
