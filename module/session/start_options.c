/* Parses what a profile is started with. Any thread. */
#include "session/start_options.h"

#include <errno.h>

#include "base/clock.h"
#include "base/util.h"
#include "session/query.h"
#include "session/sampler/sampler.h"

enum {
	KEEP_SECONDS_DEFAULT = 3600,
	DISK_BYTES_MIN = 64 << 10,
	DISK_BYTES_DEFAULT = 1 << 30,
	HEAP_BYTES_DEFAULT = 512 << 10,
	HEAP_BYTES_MAX = 1 << 30,
	SLOWER_THAN_MS_DEFAULT = 100,
	REQUESTS_KEPT_DEFAULT = 100,
	REQUESTS_KEPT_MAX = 1000
};

#define TIME_OPTIONS "mode", "interval", "clock", "seconds", "engine"

static const char *const *
known_options(enum profile_origin origin)
{
	static const char *const in_process[] = {TIME_OPTIONS, "path", NULL},
				 *const http[] = {TIME_OPTIONS, NULL},
				 *const history[] = {"interval", "keep",
						     "clock",    "mode",
						     "dir",      "max_bytes",
						     NULL},
				 *const heap[] = {"every", "native", NULL},
				 *const requests[] = {"slower_than", "keep",
						      "interval", NULL},
				 *const scrape[] = {TIME_OPTIONS, QUERY_OPTIONS,
						    NULL};
	static const char *const *const by_origin[ORIGIN_COUNT] = {
		[ORIGIN_LUA] = in_process,   [ORIGIN_C] = in_process,
		[ORIGIN_HTTP] = http,        [ORIGIN_SCRAPE] = scrape,
		[ORIGIN_HISTORY] = history,  [ORIGIN_HEAP] = heap,
		[ORIGIN_REQUESTS] = requests};
	return by_origin[origin];
}

static int
parse_native(struct options options, bool *is_native, struct error *error)
{
	if (option_switch(options, "native", is_native, error) != 0)
		return -1;
	return *is_native ? native_check_preload(error) : 0;
}

static int
parse_directory(struct options options, struct start_options *start,
		struct error *error)
{
	int64_t max_bytes = DISK_BYTES_DEFAULT;
	if (option_string(options, "dir", &start->directory, error) != 0 ||
	    option_integer(options, "max_bytes", DISK_BYTES_MIN,
			   INT64_C(1) << 50, &max_bytes, error) != 0)
		return -1;
	if (start->directory == NULL &&
	    json_object_get(options.values, "max_bytes") != NULL)
		return error_set(error, EINVAL,
				 "option 'max_bytes' needs option 'dir'");
	start->max_bytes = max_bytes;
	if (start->directory != NULL &&
	    json_object_get(options.values, "keep") == NULL)
		start->keep_ns = SECONDS_MAX * NS_PER_SECOND;
	return 0;
}

int
start_options_parse(struct options options, enum profile_origin origin,
		    struct start_options *start, struct error *error)
{
	if ((origin == ORIGIN_HTTP || origin == ORIGIN_SCRAPE) &&
	    json_object_get(options.values, "path") != NULL)
		return error_set(error, EINVAL,
				 "option 'path' is never accepted over HTTP; "
				 "use /profile/download");
	bool is_requests = origin == ORIGIN_REQUESTS;
	int mode = MODE_STACK,
	    clock = is_requests ? PROFILE_CLOCK_REQUEST : PROFILE_CLOCK_CPU,
	    engine = ENGINE_COUNT;
	double interval = INTERVAL_MS_DEFAULT, seconds = 0,
	       keep = KEEP_SECONDS_DEFAULT,
	       slower_than = SLOWER_THAN_MS_DEFAULT;
	int64_t every = HEAP_BYTES_DEFAULT, keep_count = REQUESTS_KEPT_DEFAULT;
	const char *path = NULL;
	bool is_native = false;
	const char *clocks[PROFILE_CLOCK_COUNT];
	for (int row = 0; row < PROFILE_CLOCK_COUNT; row++)
		clocks[row] = profile_clocks[row].name;
	if (options_check_known(options, known_options(origin), error) != 0 ||
	    option_choice(options, "mode", mode_names, MODE_COUNT, &mode,
			  error) != 0 ||
	    option_duration(options, "interval", NS_PER_MS, 0.1, 3600000,
			    &interval, error) != 0 ||
	    option_choice(options, "clock", clocks, PROFILE_CLOCK_COUNT, &clock,
			  error) != 0 ||
	    option_duration(options, "seconds", NS_PER_SECOND, 0.001,
			    SECONDS_MAX, &seconds, error) != 0 ||
	    option_choice(options, "engine", engine_names, ENGINE_PTRACE,
			  &engine, error) != 0 ||
	    (is_requests ? option_integer(options, "keep", 1, REQUESTS_KEPT_MAX,
					  &keep_count, error)
			 : option_duration(options, "keep", NS_PER_SECOND, 1,
					   SECONDS_MAX, &keep, error)) != 0 ||
	    option_duration(options, "slower_than", NS_PER_MS, 0, 3600000,
			    &slower_than, error) != 0 ||
	    option_integer(options, "every", 1, HEAP_BYTES_MAX, &every,
			   error) != 0 ||
	    option_string(options, "path", &path, error) != 0 ||
	    parse_native(options, &is_native, error) != 0)
		return -1;
	*start = (struct start_options){
		.origin = origin,
		.mode = mode,
		.clock = clock,
		.engine = engine,
		.interval_ns =
			origin == ORIGIN_HEAP
				? every
				: __builtin_llround(interval * NS_PER_MS),
		.is_native = is_native,
		.keep_ns = __builtin_llround(keep * NS_PER_SECOND),
		.duration_ns = __builtin_llround(seconds * NS_PER_SECOND),
		.slower_than_ns = __builtin_llround(slower_than * NS_PER_MS),
		.keep_count = keep_count,
		.path = path,
	};
	return parse_directory(options, start, error);
}

static bool
lacks(struct options options, const char *name)
{
	return json_object_get(options.values, name) == NULL;
}

void
start_options_resume(struct options options, const struct start_options *before,
		     struct start_options *start)
{
	if (lacks(options, "mode"))
		start->mode = before->mode;
	if (lacks(options, "clock"))
		start->clock = before->clock;
	if (lacks(options, "interval") && lacks(options, "every"))
		start->interval_ns = before->interval_ns;
	if (lacks(options, "native"))
		start->is_native = before->is_native;
	if (lacks(options, "slower_than"))
		start->slower_than_ns = before->slower_than_ns;
	if (lacks(options, "keep")) {
		start->keep_ns = before->keep_ns;
		start->keep_count = before->keep_count;
	}
	start->max_bytes = before->max_bytes;
	start->resumes = true;
}
