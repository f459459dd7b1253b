/* The settings and counters of one profile. A plain value; any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "analysis/profile/measure.h"
#include "analysis/profile/thread_cpu.h"
#include "base/util.h"
#include "reading/vm/state.h"

/** From the poorest to the richest. */
enum profile_mode { MODE_COUNTERS, MODE_LEAF, MODE_STACK, MODE_COUNT };

enum profile_engine {
	ENGINE_ASYNC,
	ENGINE_JIT_PROFILE,
	ENGINE_SYSPROF,
	/** Reads another process. It is never chosen by name. */
	ENGINE_PTRACE,
	ENGINE_COUNT
};

/** What has timed the samples. A profile that had both is mixed. */
enum profile_timer {
	TIMER_UNKNOWN,
	TIMER_TICK,
	TIMER_PERF,
	TIMER_MIXED = TIMER_TICK | TIMER_PERF,
	TIMER_COUNT
};

/** See session/interfaces/kinds.h. */
enum profile_kind {
	KIND_MANUAL,
#define KIND(NAME, name, source_count) KIND_##NAME,
#include "analysis/profile/kinds.def"
#undef KIND
	KIND_COUNT
};

/** A profile's kind, or for a manual one who has started it. */
enum profile_origin {
	ORIGIN_LUA,
#define KIND(NAME, name, source_count) ORIGIN_##NAME,
#include "analysis/profile/kinds.def"
#undef KIND
	ORIGIN_HTTP,
	ORIGIN_C,
	ORIGIN_FILE,
	ORIGIN_COUNT
};

static inline enum profile_kind
kind_of_origin(enum profile_origin origin)
{
	return (int)origin < KIND_COUNT ? (enum profile_kind)origin
					: KIND_MANUAL;
}

/** The public names of the values above. */
extern const char *const mode_names[MODE_COUNT];
extern const char *const engine_names[ENGINE_COUNT];

enum { WARNING_COUNT_MAX = 6, WARNING_SIZE_MAX = 384 };

#define WARNING_OTHER_THREADS                                                  \
	"other threads used more CPU than the VM's thread, and their time is " \
	"not in the profile"

struct report {
	uint32_t id;
	enum profile_origin origin;
	int pid;
	char hostname[65];
	/** Of an opened file; otherwise empty. */
	char name[128];
	bool running;
	enum profile_mode mode;
	enum profile_clock clock;
	enum profile_engine engine;
	enum profile_timer timer;
	enum profile_measure measure;
	/**
	 * Empty unless the counts are of parked tasks, or another tool's
	 * values, such as `delay` in `nanoseconds`. They are then kept as with
	 * MEASURE_TIME.
	 */
	char type[64], unit[32];
	/** For a measure of memory, the mean bytes between samples. */
	int64_t interval_ns;
	/** Since the Unix epoch. */
	int64_t started_ns;
	/** Of a history: how far steps of the wall clock have moved that. */
	int64_t stepped_ns;
	int64_t duration_ns;
	int64_t cpu_ns, other_threads_cpu_ns;
	struct thread_cpu_list threads;
	/** `dropped`, `truncated` and `outside_vm` are parts of `samples`. */
	uint64_t samples, overruns, dropped, truncated, outside_vm;
	/** These add up to `samples`. */
	uint64_t vmstate[VM_STATE_COUNT], blocked, idle, parked;
	int warning_count;
	char warnings[WARNING_COUNT_MAX][WARNING_SIZE_MAX];
};

static inline bool
report_is_foreign(const struct report *report)
{
	return report->type[0] != '\0';
}

/** The length of a unit as pprof files spell it; 0 if it is not of time. */
int64_t
unit_in_ns(const char *unit);

static inline const struct measure_facts *
report_measure(const struct report *report)
{
	return &profile_measures[report->measure];
}

/** What the counts of a profile stand for. */
struct sample_type {
	const char *name, *title;
	/** One count is `weight` of the unit. */
	const char *unit;
	int64_t weight;
};

/** Of another tool's values, only the weight holds. */
struct sample_type
report_sample_type(const struct report *report);

/** Adds a warning, unless it is there already or the list is full. */
__attribute__((format(printf, 4, 5))) void
warnings_add(char (*list)[WARNING_SIZE_MAX], int *count, int room,
	     const char *format, ...);

/** For this report, or the compiler's. */
#define report_warn(report, ...)                                               \
	warnings_add((report)->warnings, &(report)->warning_count,             \
		     lengthof((report)->warnings), __VA_ARGS__)

/** Adds to `samples`, and to the counter of that state. */
void
report_count(struct report *report, enum vm_state state, uint64_t samples);

void
report_clear_counters(struct report *report);

void
report_clear_cpu(struct report *report);

/** Shortens it. CPU time that has no samples can only be spread evenly. */
void
report_set_duration(struct report *report, int64_t duration_ns);

/** The CPU times too. */
void
report_add_counters(struct report *report, const struct report *other);

/** Adds the counters and warnings of another profile, and covers its time. */
void
report_merge(struct report *report, const struct report *other);

/** The report as users see it, in Lua too. NULL when out of memory. */
json_t *
report_to_json(const struct report *report);

enum { TIME_TEXT_MAX = 32 };

/** A time since the Unix epoch, as reports give it. */
const char *
report_time_text(int64_t time_ns, char text[TIME_TEXT_MAX]);

json_t *
report_time_to_json(int64_t time_ns);

json_t *
report_warnings_to_json(const struct report *report);

/** The reverse of report_to_json(), with `started` in whole seconds. */
void
report_from_json(const json_t *json, struct report *report);
