/* Numbers that tell runs and files apart. Any thread. */
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

/** Early in a boot, or in a sandbox, it has only clocks and addresses. */
static inline uint64_t
random_number(void)
{
	enum { WITHOUT_WAITING = 1 };
	uint64_t number = 0;
	syscall(SYS_getrandom, &number, sizeof(number), WITHOUT_WAITING);
	return hash_mix(hash_mix(number, clock_ns(CLOCK_MONOTONIC)),
			clock_ns(CLOCK_REALTIME) ^ (uintptr_t)&number);
}
