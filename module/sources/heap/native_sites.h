/* What a window on the heap keeps of malloc(). Under the store's lock. */
#pragma once

#include "session/store/window.h"

#define FRAME_NAME_OTHER_THREADS "[other threads]"

/** Counts a sampled allocation, and ties its block to its site. */
void
native_add(struct window *window, struct window_sample key,
	   const struct sample_record *record);

/** Works out the live memory of each site of malloc(), while the window has the
 * blocks. */
void
native_weigh_live(struct window *window);
