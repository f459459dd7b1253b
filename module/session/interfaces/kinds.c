/* The table of kinds. Any thread. */
#include "session/interfaces/kinds.h"

#define KIND(NAME, name, source_count) extern const struct kind kind_##name;
KIND(MANUAL, manual, 0)
#include "analysis/profile/kinds.def"
#undef KIND

const struct kind *const kinds[KIND_COUNT] = {
	&kind_manual,
#define KIND(NAME, name, source_count) &kind_##name,
#include "analysis/profile/kinds.def"
#undef KIND
};

static const struct {
	int first, count;
} own_sources[KIND_COUNT] = {
#define KIND(NAME, name, count) [KIND_##NAME] = {SOURCE_OF_##NAME, count},
#include "analysis/profile/kinds.def"
#undef KIND
};

_Static_assert(SOURCE_COUNT < 32, "a window has a bit for each source");

uint32_t
kind_sources(enum profile_kind kind, enum profile_clock clock)
{
	const struct clock_facts *facts = &profile_clocks[clock];
	uint32_t own = (SOURCE_BIT(own_sources[kind].count) - 1)
		       << own_sources[kind].first;
	if (own != 0)
		return own;
	return (facts->counts_waits ? SOURCES_OF_THREAD
				    : SOURCE_BIT(SOURCE_CPU)) |
	       (facts->is_per_request ? SOURCE_BIT(SOURCE_PARKED) : 0);
}

const struct source *
kinds_find_source(enum record_source source)
{
	for (int kind = 0; kind < KIND_COUNT; kind++) {
		int index = (int)source - own_sources[kind].first;
		if (index >= 0 && index < own_sources[kind].count)
			return kinds[kind]->sources[index];
	}
	return NULL;
}
