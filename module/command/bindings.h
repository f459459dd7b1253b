/*
 * What `ljprof.command` has beyond `ljprof.core`. It is a whole copy of that
 * module, so neither exports its insides, and the command loads it in that
 * one's place. The VM's thread.
 */
#pragma once

#include "delivery/lua/call.h"

extern const struct binding file_bindings[], diagnosis_bindings[],
	interrupt_bindings[];

/** Whether SIGINT or SIGTERM has come since catch_interrupt(). Any thread. */
bool
interrupt_has_come(void);
