/* Gives back what naming has left in the heap. Any thread of ours. */
#pragma once

/**
 * glibc keeps the freed megabytes of debug information in each arena that a
 * thread of ours has used. This returns the pages of the caller's arena only:
 * malloc_trim() would lock the host's, and misses the free end of the others.
 */
void
heap_release_free_pages(void);
