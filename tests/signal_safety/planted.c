/*
 * Faults for the check to find, linked over a function deep under the handlers
 * in a copy of the module. Never run.
 */
#include <stdlib.h>

#include "reading/signal/peek.h"

size_t (*volatile planted_callback)(void *block);

size_t
__wrap_peek_string(enum peek_mode mode, const char *to, uintptr_t address,
		   size_t size)
{
	return planted_callback(malloc(size)) + mode + *to + address;
}
