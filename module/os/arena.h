/* What malloc() leaves unsaid or undone. Any ordinary thread. */
#pragma once

#include <errno.h>
#include <stdbool.h>

/** Whether an errno value tells of a lack that may pass. */
static inline bool
is_shortage(int code)
{
	return code == ENOMEM || code == EMFILE || code == ENFILE;
}

/**
 * Whether an allocation has failed since errno was cleared, for libraries that
 * hide it. errno alone misleads: glibc leaves ENOMEM there when its heap cannot
 * grow in place and it finds the memory elsewhere.
 */
bool
arena_has_run_out(void);

/**
 * Gives back what libdw has freed in this thread's arena, 6 MiB after one
 * backtrace through libc. malloc_trim() would lock the host's arenas too.
 */
void
arena_release_free_pages(void);
