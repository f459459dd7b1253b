/* cmocka, and random numbers that a seed repeats. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/util.h"

/** From 0 to below `limit`. */
static inline uint32_t
draw(uint64_t *seed, uint32_t limit)
{
	*seed += 0x9e3779b97f4a7c15U;
	return hash_mix(hash_mix(*seed, 1), 2) % limit;
}
