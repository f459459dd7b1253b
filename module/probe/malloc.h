/* Finds glibc's count of the blocks that malloc() has mapped singly. */
#pragma once

#include <stddef.h>

/**
 * In bytes; 0 under another allocator. Any thread. mallinfo() would tell the
 * same, but visits every free block while the application waits for the lock.
 */
size_t
malloc_mapped_bytes(void);
