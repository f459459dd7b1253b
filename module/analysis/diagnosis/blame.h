/*
 * Charges each stack to the application's line, not to the library or built-in
 * beneath it, and finds the functions that weigh most. Any thread.
 */
#pragma once

#include "analysis/profile/profile.h"

/** Ids in a profile; 0 is none. */
struct blame {
	/**
	 * The innermost frame of the application; failing that, of a library;
	 * failing that, of native code.
	 */
	uint32_t frame;
	/** The library or built-in that it calls, and its own Lua caller. */
	uint32_t callee, caller;
	/** The stack only waits while another request has the thread. */
	bool is_held_up;
};

/** A function with its heaviest line, and its usual callee and caller. */
struct hotspot {
	/** NULL where no function is known. */
	const struct profile *profile;
	uint32_t function, line, callee, caller;
	uint64_t weight;
};

/** The arrays are by stack. */
struct attribution {
	const struct profile *profile;
	struct blame *blames;
	uint64_t *weights, total;
	/** For sums by frame or by function. */
	uint64_t *sums;
};

/** False if memory ran out. Destroy it in either case. */
bool
attribution_create(struct attribution *attribution,
		   const struct profile *profile);

void
attribution_destroy(struct attribution *attribution);

/** Takes all weights back. */
void
attribution_clear(struct attribution *attribution);

static inline void
attribution_add(struct attribution *attribution, uint32_t stack,
		uint64_t weight)
{
	attribution->weights[stack] += weight;
	attribution->total += weight;
}

/** The function that the stack is charged to, or 0. */
uint32_t
attribution_function(const struct attribution *attribution, uint32_t stack);

/** Takes the heaviest function out, but not out of the total. */
struct hotspot
attribution_take(struct attribution *attribution);
