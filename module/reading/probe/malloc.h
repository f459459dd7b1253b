/* Finds glibc's counts of what malloc() has taken from the kernel. */
#pragma once

#include <stddef.h>

/**
 * Bytes of the main arena and of blocks mapped singly, so without the heaps of
 * threads; 0 under another allocator. Any thread. mallinfo() would tell the
 * same, but visits every free block while the application waits for the lock.
 */
size_t
malloc_counted_bytes(void);
