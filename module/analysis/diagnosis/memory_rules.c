/* Memory that keeps growing: `leak`. Any thread. */
#include <math.h>

#include "analysis/diagnosis/rules.h"
#include "base/clock.h"
#include "base/util.h"

#define MIB 1048576.0
#define LUA_GROWTH_MIN MIB
#define NATIVE_GROWTH_MIN (8 * MIB)

enum {
	POINTS_MIN = 10,
	/** Percent of the heap. Garbage blurs its size by about as much. */
	HEAP_GROWTH_MIN = 10,
	/** Percent of the growth that the named function must allocate. */
	HOTSPOT_SHARE_MIN = 25,
	/** Native growth must show in each of so many parts of the time. */
	STRETCH_COUNT = 5,
	/** What is younger may be garbage that is yet to be collected. */
	YOUNG_MS = 200,
};

struct series {
	const struct memory_point *points;
	size_t count;
};

/** From one size to another. */
struct growth {
	double from, to, seconds;
};

/** The point with the smallest heap among some, or NULL. */
static const struct memory_point *
lowest(struct series series, size_t first, size_t end, bool follows_cycle)
{
	const struct memory_point *found = NULL;
	for (size_t i = first; i < end; i++) {
		const struct memory_point *point = &series.points[i];
		if ((point->follows_cycle || !follows_cycle) &&
		    (found == NULL || point->lua_heap < found->lua_heap))
			found = point;
	}
	return found;
}

static size_t
count_cycles(struct series series)
{
	size_t count = 0;
	for (size_t i = 0; i < series.count; i++)
		count += series.points[i].follows_cycle;
	return count;
}

/**
 * Only right after a cycle is the heap free of garbage. So this compares the
 * first third with the cycles of the last, up to the latest cycle. There is no
 * growth if the middle shows that it was one step.
 */
static struct growth
growth_of_floor(struct series series)
{
	while (!series.points[series.count - 1].follows_cycle)
		series.count--;
	size_t third = (series.count + 1) / 3, last = series.count - third;
	const struct memory_point *from = lowest(series, 0, third, false),
				  *middle = lowest(series, third, last, true),
				  *to = lowest(series, last, series.count,
					       true);
	if (from == NULL || to == NULL)
		return (struct growth){0};
	double step = (to->lua_heap - from->lua_heap) / 10;
	if (middle != NULL && (middle->lua_heap < from->lua_heap + step ||
			       middle->lua_heap > to->lua_heap - step))
		return (struct growth){0};
	return (struct growth){from->lua_heap, to->lua_heap,
			       to->seconds - from->seconds};
}

static uint64_t
old_bytes(const struct profile *profile, uint32_t sample)
{
	double young = (double)profile->memory[sample].allocated_bytes *
		       YOUNG_MS * NS_PER_MS /
		       (double)MAX(profile->report.duration_ns, 1);
	return growth_of(profile->memory[sample].live_bytes - (int64_t)young);
}

/** Who has allocated what is still alive, if that explains the growth. */
static struct hotspot
find_keeper(struct diagnosis *diagnosis, enum evidence_part part,
	    struct growth growth, double *live)
{
	const struct profile *profile = &diagnosis->evidence->parts[part];
	struct hotspot hotspot = {0};
	struct attribution attribution;
	if (attribution_create(&attribution, profile)) {
		for (uint32_t i = 0; i < profile->sample_count; i++)
			attribution_add(&attribution, profile->samples[i].stack,
					old_bytes(profile, i));
		hotspot = attribution_take(&attribution);
	} else {
		diagnosis_fail(diagnosis);
	}
	*live = (double)attribution.total;
	attribution_destroy(&attribution);
	return percent((double)hotspot.weight, growth.to - growth.from) >=
			       HOTSPOT_SHARE_MIN
		       ? hotspot
		       : (struct hotspot){0};
}

static struct finding
describe_leak(const char *what, struct growth growth, struct hotspot hotspot,
	      double live)
{
	double rise = growth.to - growth.from;
	struct finding finding = {
		FINDING_LEAK, PRECEDENCE_LEAK, .hotspot = hotspot,
		.share = hotspot.profile != NULL
				 ? percent((double)hotspot.weight, live)
				 : percent(rise, growth.to)};
	finding.severity = 2 + finding.share / 100;
	buffer_printf(&finding.summary,
		      "%s keeps growing: from %.1f to %.1f MiB in %.1f s.",
		      what, growth.from / MIB, growth.to / MIB, growth.seconds);
	if (hotspot.profile == NULL)
		return finding;
	buffer_printf(&finding.summary,
		      " %.0f%% of what stays is allocated in ", finding.share);
	hotspot_describe(&hotspot, &finding.summary);
	buffer_putc(&finding.summary, '.');
	return finding;
}

static void
report_lua_leak(struct diagnosis *diagnosis, struct growth growth,
		struct hotspot hotspot, double live)
{
	const struct evidence *evidence = diagnosis->evidence;
	struct finding finding =
		describe_leak("The Lua heap", growth, hotspot, live);
	if (hotspot.profile != NULL) {
		finding.part = PART_HEAP;
		finding.measure = MEASURE_LIVE;
	}
	buffer_puts(&finding.advice,
		    "Remove those objects when they are done with, or put a "
		    "limit on what holds them.");
	struct buffer holder = {0};
	if (profile_is_filled(&evidence->after))
		holder_describe(&evidence->before, &evidence->after, &holder);
	else
		buffer_puts(
			&finding.advice,
			" 'ljprof diagnose --snapshot URL' names the holder.");
	if (holder.size > 0)
		buffer_printf(&finding.summary, " It is held by %s.",
			      holder.data);
	finding.summary.failed |= holder.failed;
	buffer_destroy(&holder);
	diagnosis_add(diagnosis, &finding);
}

static bool
is_significant(struct growth growth, double percent_min)
{
	double rise = growth.to - growth.from;
	return rise >= LUA_GROWTH_MIN &&
	       100 * rise >= percent_min * growth.from;
}

/** Snapshots have no garbage, but the samples do until a cycle has ended. */
static void
check_snapshots(struct diagnosis *diagnosis, struct series series)
{
	const struct profile *before = &diagnosis->evidence->before,
			     *after = &diagnosis->evidence->after;
	struct growth growth = {
		(double)profile_total(before), (double)profile_total(after),
		(double)(after->report.started_ns - before->report.started_ns) /
			NS_PER_SECOND};
	if (!is_significant(growth, 1))
		return;
	double live;
	struct hotspot hotspot =
		find_keeper(diagnosis, PART_HEAP, growth, &live);
	if (count_cycles(series) == 0 && live > 2 * (growth.to - growth.from))
		hotspot = (struct hotspot){0};
	report_lua_leak(diagnosis, growth, hotspot, live);
}

static void
check_lua_heap(struct diagnosis *diagnosis, struct series series)
{
	struct evidence *evidence = diagnosis->evidence;
	size_t cycle_count = count_cycles(series);
	double rise = series.points[series.count - 1].lua_heap -
		      series.points[0].lua_heap;
	struct growth growth =
		cycle_count > 0 ? growth_of_floor(series) : (struct growth){0};
	double live = 0;
	struct hotspot hotspot = {0};
	if (is_significant(growth, HEAP_GROWTH_MIN))
		hotspot = find_keeper(diagnosis, PART_HEAP, growth, &live);
	/* With no samples to confirm it, few points may be high by chance. */
	double chance = MIN(100, 1800 / (double)MAX(cycle_count, 1));
	if (hotspot.profile != NULL ||
	    (cycle_count >= 3 &&
	     is_significant(growth, MAX(chance, HEAP_GROWTH_MIN))))
		report_lua_leak(diagnosis, growth, hotspot, live);
	else if (cycle_count < 3 && rise >= LUA_GROWTH_MIN)
		evidence_lacks(
			evidence, FINDING_LEAK,
			"the Lua heap grew by %.1f MiB, but the collector "
			"ran too seldom to tell that from garbage; watch "
			"for longer, or try 'ljprof diagnose --snapshot URL'",
			rise / MIB);
}

/** The Lua heap keeps its pages for a while, and has gaps between blocks. */
static struct growth
growth_outside_lua(struct series series)
{
	double lows[STRETCH_COUNT], lua_peak = 0;
	for (int i = 0; i < STRETCH_COUNT; i++)
		lows[i] = INFINITY;
	for (size_t i = 0; i < series.count; i++) {
		const struct memory_point *point = &series.points[i];
		double *low = &lows[i * STRETCH_COUNT / series.count];
		lua_peak = MAX(lua_peak, point->lua_heap);
		*low = MIN(*low,
			   point->resident - lua_peak -
				   (lua_peak - series.points[0].lua_heap) / 2);
	}
	double rise = lows[STRETCH_COUNT - 1] - lows[0];
	for (int i = 1; i < STRETCH_COUNT; i++) {
		if (lows[i] - lows[i - 1] < rise / 10)
			return (struct growth){0};
	}
	size_t last = series.count * (STRETCH_COUNT - 1) / STRETCH_COUNT;
	return (struct growth){MAX(lows[0], 0), MAX(lows[0], 0) + rise,
			       series.points[last].seconds -
				       series.points[0].seconds};
}

static void
check_native(struct diagnosis *diagnosis, struct series series)
{
	struct growth growth = growth_outside_lua(series);
	if (growth.to - growth.from < NATIVE_GROWTH_MIN)
		return;
	double live;
	struct hotspot hotspot =
		find_keeper(diagnosis, PART_NATIVE, growth, &live);
	struct finding finding = describe_leak("Memory outside the Lua heap",
					       growth, hotspot, live);
	finding.part = hotspot.profile != NULL ? PART_NATIVE : PART_TIME;
	buffer_puts(
		&finding.advice,
		hotspot.profile != NULL
			? "Free what that call allocates, for instance with "
			  "ffi.gc()."
			: "To have the line named, start the server with "
			  "ljprof/malloc.so in LD_PRELOAD.");
	diagnosis_add(diagnosis, &finding);
}

void
check_memory(struct diagnosis *diagnosis)
{
	struct evidence *evidence = diagnosis->evidence;
	struct series series = {(const void *)evidence->points.data,
				evidence->points.size / sizeof(*series.points)};
	if (evidence->points.failed)
		diagnosis_fail(diagnosis);
	bool has_snapshots = profile_is_filled(&evidence->after);
	if (has_snapshots)
		check_snapshots(diagnosis, series);
	if (series.count < POINTS_MIN) {
		evidence_lacks(
			evidence, FINDING_LEAK,
			series.count == 0
				? "a profile does not show memory over time"
				: "too few measurements of memory");
		return;
	}
	if (!has_snapshots)
		check_lua_heap(diagnosis, series);
	check_native(diagnosis, series);
}
