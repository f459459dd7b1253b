/* Gathers evidence. Any thread. */
#include "analysis/diagnosis/evidence.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
	"cpu", "gc", "jit", "blocked", "waiting", "slow", "leak", "thread"};

const char *const part_names[PART_COUNT] = {"time", "requests", "heap",
					    "native"};

void
evidence_create(struct evidence *evidence)
{
	for (int part = 0; part < PART_COUNT; part++)
		profile_create(&evidence->parts[part]);
	profile_create(&evidence->before);
	profile_create(&evidence->after);
}

void
evidence_destroy(struct evidence *evidence)
{
	for (int part = 0; part < PART_COUNT; part++)
		profile_destroy(&evidence->parts[part]);
	profile_destroy(&evidence->before);
	profile_destroy(&evidence->after);
	buffer_destroy(&evidence->points);
}

void
evidence_add_point(struct evidence *evidence,
		   const struct memory_figures *figures, bool follows_cycle)
{
	const uint64_t *bytes = figures->bytes;
	struct memory_point point = {(double)figures->time_ns / NS_PER_SECOND,
				     (double)bytes[MEMORY_LUA_HEAP],
				     (double)bytes[MEMORY_RSS] -
					     (double)(bytes[MEMORY_LJPROF] +
						      bytes[MEMORY_MEMTX] +
						      bytes[MEMORY_VINYL]),
				     follows_cycle};
	struct buffer *points = &evidence->points;
	const struct memory_point *earlier = (const void *)points->data;
	size_t count = points->size / sizeof(point);
	point.follows_cycle |=
		count > 0 && point.lua_heap < earlier[count - 1].lua_heap;
	buffer_append(points, &point, sizeof(point));
}

void
evidence_lacks(struct evidence *evidence, enum finding_kind kind,
	       const char *format, ...)
{
	if (evidence->lacks[kind][0] != '\0')
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(evidence->lacks[kind], sizeof(evidence->lacks[kind]), format,
		  arguments);
	va_end(arguments);
}
