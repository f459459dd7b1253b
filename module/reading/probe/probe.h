/* Finds where the VM, its host and glibc keep things, without their headers. *
 * Distributions ship LuaJIT stripped, and with different layouts. So each field
 * must have exactly one candidate, and the probe ends by walking a known stack.
 * If anything fails, the engine is jit.profile.
 */
#pragma once

#include <lua.h>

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

/**
 * Hands made-up structures to functions that nginx exports, so it needs no
 * request and touches nothing of the server's. After vm_probe(), for each VM,
 * since a reload can renumber the modules.
 */
void
nginx_probe(void);

/** Makes nginx the host, if this is its http module's VM. The VM's thread. */
void
nginx_adopt(lua_State *L);

/**
 * Makes Tarantool the current host. It only reads, starting from the calling
 * fiber, which has this name and id. Each VM, known by its `global`, calls it
 * on its own thread, for the fibers of that thread.
 */
void
tarantool_probe(uintptr_t global, const char *name, uint64_t id,
		uintptr_t globals);

/** Unless the VM has been probed, notes that its thread has no fibers. */
void
tarantool_add_plain_vm(uintptr_t global);

void
tarantool_forget_vm(uintptr_t global);
