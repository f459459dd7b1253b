/*
 * Finds the layout of the host's VM by running known programs in a scratch VM
 * of the same build. The application's VM is not touched.
 */
#pragma once

#include "base/error.h"
#include "reading/vm/layout.h"

/** Probes, the first time. Call it where the Lua API may be used. */
void
vm_probe(void);

/** Any thread. NULL, with the reason, if the probe has failed. */
const struct vm_layout *
vm_probed_layout(struct error *error);

/** Sets the extent of its code and frame, by the one unwind entry for `pc`. */
bool
vm_bound_interpreter(struct vm *vm, enum peek_mode mode, uintptr_t frame_index,
		     uintptr_t pc);
