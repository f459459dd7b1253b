/* The stack on which our handlers run: a fiber's own may be nearly full. */
#pragma once

#include "base/error.h"

/** Room for a handler and for a fault inside it, with the largest CPU state. */
enum { SIGNAL_STACK_NESTING_MIN = 32 << 10 };

/** Gives this thread an alternate stack, unless it has one large enough. */
int
signal_stack_ensure(struct error *error);
