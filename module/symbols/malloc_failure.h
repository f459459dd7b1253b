/* What malloc() leaves unsaid or undone. Any ordinary thread. */
#pragma once

#include <stdbool.h>

/**
 * Whether an allocation has failed since errno was cleared, for libraries that
 * hide it. errno alone misleads: glibc leaves ENOMEM there when its heap cannot
 * grow in place and it finds the memory elsewhere.
 */
bool
malloc_has_failed(void);

/**
 * glibc keeps the freed megabytes of debug information in each arena that a
 * thread of ours has used. This returns the pages of the caller's arena only:
 * malloc_trim() would lock the host's, and misses the free end of the others.
 */
void
heap_release_free_pages(void);
