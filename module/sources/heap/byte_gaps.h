/* Which allocations are sampled, and what they stand for. Any thread. */
#pragma once

#include <math.h>

#include "base/util.h"
#include "reading/capture/stack.h"

/*
 * A walk takes time by the frame. So each frame past a depth buys a longer gap,
 * which bounds the cost for each byte that the application allocates.
 */
enum { BRAKE_DEPTH = STACK_DEPTH_MAX / 4, BRAKE_BYTES_PER_FRAME = 256 };

static inline double
gap_mean(double every, uint32_t latest_depth)
{
	return MAX(every, ((double)latest_depth - BRAKE_DEPTH) *
				  BRAKE_BYTES_PER_FRAME);
}

/**
 * The gaps of a Poisson process, so that each byte is as likely as any other.
 * The mean is fixed before the draw, and the sample is weighed by that same
 * mean, so changing it biases nothing.
 */
static inline int64_t
gap_draw(double mean, uint64_t *random)
{
	*random += 0x9e3779b97f4a7c15U;
	double uniform =
		(double)((hash_mix(hash_mix(0, *random), 0) >> 11) + 1) *
		0x1p-53;
	return (int64_t)(-log(uniform) * mean);
}

/** How many allocations of its size a sample stands for. */
static inline double
gap_objects(double mean, size_t size)
{
	return -1 / expm1(-(double)size / mean);
}
