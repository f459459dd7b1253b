/* Finds where the VM and glibc keep things, without their headers. */
#pragma once

#include "base/error.h"
#include "reading/vm/layout.h"

/**
 * The first time, runs known programs in a scratch VM of the same build. The
 * application's VM is not touched. Call it where the Lua API may be used.
 */
void
vm_probe(void);

/** Any thread. NULL, with the reason, if the probe has failed. */
const struct vm_layout *
vm_probed_layout(struct error *error);

/** Sets the extent of its code and frame, by the one unwind entry for `pc`. */
bool
vm_bound_interpreter(struct vm *vm, enum peek_mode mode, uintptr_t frame_index,
		     uintptr_t pc);

/**
 * Bytes of the main arena and of blocks mapped singly, so without the heaps of
 * threads; 0 under another allocator. Any thread. mallinfo() would tell the
 * same, but visits every free block while the application waits for the lock.
 */
size_t
malloc_counted_bytes(void);
