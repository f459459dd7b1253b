/* How nginx's Lua module keeps its coroutines. Signal-safe. */
#pragma once

#include "vm/layout.h"

/**
 * The coroutine that has resumed this one, or 0. nginx suspends it meanwhile,
 * so it is not on the stack.
 */
uintptr_t
nginx_parent(const struct vm *vm, uintptr_t coroutine);
