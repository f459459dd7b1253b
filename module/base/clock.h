/* Time in nanoseconds. Signal-safe. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
/** Deadlines are on CLOCK_MONOTONIC. This one never comes. */
#define DEADLINE_NEVER INT64_MAX

static inline int64_t
timespec_to_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static inline struct timespec
timespec_from_ns(int64_t ns)
{
	return (struct timespec){ns / NS_PER_SECOND, ns % NS_PER_SECOND};
}

/** Zero if the clock is gone, as that of a finished thread is. */
static inline int64_t
clock_ns(clockid_t clock)
{
	struct timespec now = {0};
	clock_gettime(clock, &now);
	return timespec_to_ns(now);
}

/** A smaller step of the wall clock is not followed. */
#define CLOCK_STEP_MIN_NS (100 * NS_PER_MS)

/** How far the wall clock is ahead of CLOCK_MONOTONIC. Only a step moves it. */
static inline int64_t
wall_clock_offset_ns(void)
{
	int64_t before, wall;
	do {
		before = clock_ns(CLOCK_MONOTONIC);
		wall = clock_ns(CLOCK_REALTIME);
	} while (clock_ns(CLOCK_MONOTONIC) - before > 20 * NS_PER_MS);
	return wall - before;
}

static inline int64_t
whole_ms(int64_t ns)
{
	return ns - ns % NS_PER_MS;
}

static inline int64_t
deadline_in(int64_t ns)
{
	return clock_ns(CLOCK_MONOTONIC) + ns;
}

/** The shortest interval of a POSIX or interval timer. */
static inline int64_t
kernel_tick_ns(void)
{
	struct timespec tick = {0};
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return timespec_to_ns(tick);
}
