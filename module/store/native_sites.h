/* What a window on the heap keeps of malloc(). Under the store's lock. */
#pragma once

#include "store/window.h"

/** Counts a sampled allocation, and ties its block to its site. */
void
native_add(struct window *window, struct window_sample key,
	   const struct sample_record *record);

/** Adds each live block to its site, whose live figures have been cleared. */
void
native_weigh_live(struct window *window);
