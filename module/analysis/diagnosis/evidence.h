/* All that a diagnosis goes by. A value; any thread. */
#pragma once

#include "analysis/profile/memory_figures.h"
#include "analysis/profile/profile.h"

enum finding_kind {
	FINDING_CPU,
	FINDING_GC,
	FINDING_JIT,
	FINDING_BLOCKED,
	FINDING_WAITING,
	FINDING_SLOW,
	FINDING_LEAK,
	FINDING_THREAD,
	FINDING_KIND_COUNT
};

enum evidence_part {
	/** On any clock, and with the compiler's report if there is one. */
	PART_TIME,
	/** Each sample has LABEL_REQUEST if it is slow, or LABEL_QUICK. */
	PART_REQUESTS,
	/** What has been allocated meanwhile, and how much of that lives. */
	PART_HEAP,
	PART_NATIVE,
	PART_COUNT
};

extern const char *const finding_kind_names[FINDING_KIND_COUNT];
extern const char *const part_names[PART_COUNT];

/** A request that takes this long is slow. */
enum { SLOW_REQUEST_MS = 40 };

struct memory_point {
	double seconds, lua_heap;
	/** What is resident, less our own memory and a database's. */
	double resident;
	/** The collector has finished a cycle since the point before. */
	bool follows_cycle;
};

/** Large: take it from memory_new(). */
struct evidence {
	struct profile parts[PART_COUNT];
	/** Where the viewer shows each part, as the end of its address. */
	char views[PART_COUNT][80];
	/** How many requests each one in PART_REQUESTS stands for. */
	double slow_weight, quick_weight;
	/** Of struct memory_point, the oldest first. */
	struct buffer points;
	/** The retained heap at the start and at the end, if asked for. */
	struct profile before, after;
	/** Why a kind cannot be checked, where that is so. */
	char lacks[FINDING_KIND_COUNT][WARNING_SIZE_MAX];
};

void
evidence_create(struct evidence *evidence);

void
evidence_destroy(struct evidence *evidence);

static inline bool
profile_is_filled(const struct profile *profile)
{
	return profile->report.interval_ns != 0;
}

/** A drop of the Lua heap counts as the end of a cycle too. */
void
evidence_add_point(struct evidence *evidence,
		   const struct memory_figures *figures, bool follows_cycle);

/** The first reason for a kind stays. */
__attribute__((format(printf, 3, 4))) void
evidence_lacks(struct evidence *evidence, enum finding_kind kind,
	       const char *format, ...);
