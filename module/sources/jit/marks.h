/*
 * What the compiler leaves in the bytecode when it gives up, which stays long
 * after the last abort. Any thread.
 */
#pragma once

#include "sources/jit/sites.h"

/** Whether jit.off() has been called for the function. */
bool
proto_is_off(const struct vm *vm, uintptr_t proto);

/** Whether the loop, or at 0 the function, no longer starts traces. */
bool
position_is_marked(const struct vm *vm, uintptr_t proto, uint32_t position);

/** The first such position from `from` on, or UINT32_MAX. */
uint32_t
marks_next(const struct vm *vm, uintptr_t proto, uint32_t from);

/** Adds the sites of a function that has been sampled, if it is still there. */
void
marks_add_sites(struct site_table *table, struct vm vm,
		const struct function_origin *origin);
