/* The kinds of a plain profile of time: manual, and scrapes. Any thread. */
#include "analysis/format/read.h"
#include "session/profiler.h"
#include "session/session.h"
#include "session/store/export.h"
#include "sources/cpu/stream.h"

#define EXIT_TIMEOUT_NS (10 * NS_PER_SECOND)

enum { SCRAPE_SECONDS_DEFAULT = 30 };

static int
parse_seconds(struct options options, double seconds, double seconds_max,
	      struct start_options *start, struct error *error)
{
	int status = option_duration(options, "seconds", NS_PER_SECOND, 0.001,
				     seconds_max, &seconds, error);
	start->duration_ns = __builtin_llround(seconds * NS_PER_SECOND);
	return status;
}

static int
parse_manual(struct options options, struct start_options *start,
	     struct error *error)
{
	return parse_seconds(options, 0, SECONDS_MAX, start, error) != 0
		       ? -1
		       : option_string(options, "path", &start->path, error);
}

static void
start_stream(struct window *window, const struct start_options *options)
{
	if (options->stream != NULL)
		stream_start(options->stream, window);
}

/** The file is opened with no lock held, since its disk may have stalled. */
static int
start_manual(struct start_options *options, struct report *report,
	     struct error *error)
{
	/* The last profile may have had the same path. */
	if (options->path != NULL)
		stream_wait(NULL, DEADLINE_NEVER, error);
	/* The host's own engine has its samples only at the end. */
	if (options->path != NULL && options->mode != MODE_COUNTERS &&
	    options->engine != ENGINE_SYSPROF &&
	    (options->stream = stream_open(options->path, error)) == NULL)
		return -1;
	int status = profiler_open(options, start_stream, report, error);
	if (options->stream != NULL)
		stream_release(options->stream);
	return status;
}

static void
configure_manual(struct window *window, const struct start_options *options)
{
	window->reader_count += options->stream != NULL;
}

static int
await_stream(struct window *window, struct error *error)
{
	struct error failure;
	int status = stream_wait(window, DEADLINE_NEVER, &failure);
	store_lock(&session.store);
	if (window->file_failure.code != 0) {
		failure = window->file_failure;
		status = -1;
	}
	store_unlock(&session.store);
	if (status != 0)
		*error = failure;
	return status;
}

static int
stop_manual(const struct query *query, struct report *report,
	    struct error *error)
{
	return profiler_close(query, await_stream, report, error);
}

static void
finish(void)
{
	struct error ignored;
	stream_wait(NULL, deadline_in(EXIT_TIMEOUT_NS), &ignored);
}

/** The samples may be in an opened file, or in that of the host's engine. */
static int export(struct window *window, const struct query *query,
		  struct profile *profile, struct error *error)
{
	(void)query;
	struct report report = profile->report;
	const struct engine *engine = engines[report.engine];
	if (report.origin == ORIGIN_FILE) {
		profile->report = (struct report){0};
		int status =
			profile_read(window->file.data, window->file.size,
				     COMMAND_READ_SIZE_MAX, profile, error);
		profile->report = report;
		return status;
	}
	if (engine->read == NULL)
		return store_export(&session.store, window,
				    &(struct window_mark){0}, profile, error);
	return report.running ? 0 : engine->read(&window->file, profile, error);
}

#define TIME_OPTIONS "mode", "interval", "clock", "seconds", "engine"

static bool
has_shared_id(const struct report *report)
{
	return report->origin == ORIGIN_HTTP;
}

const struct kind kind_manual = {
	.options = OPTIONS(TIME_OPTIONS, "path"),
	.http_options = OPTIONS(TIME_OPTIONS),
	.query_options = OPTIONS(QUERY_OPTIONS, "id"),
	.kept_max = 16,
	.departure = DEPARTURE_EACH,
	.parse = parse_manual,
	.start = start_manual,
	.stop = stop_manual,
	.export = export,
	.configure = configure_manual,
	.closed = stream_end,
	.is_unfinished = stream_is_unfinished,
	.finish = finish,
	.after_fork = stream_after_fork,
	.has_shared_id = has_shared_id,
};

static int
parse_scrape(struct options options, struct start_options *start,
	     struct error *error)
{
	return parse_seconds(options, SCRAPE_SECONDS_DEFAULT,
			     SCRAPE_SECONDS_MAX, start, error);
}

/** See profiler_release_scrape(). */
static void
configure_scrape(struct window *window, const struct start_options *options)
{
	(void)options;
	window->reader_count = 1;
}

const struct kind kind_scrape = {
	.options = OPTIONS(TIME_OPTIONS, QUERY_OPTIONS),
	.running_max = 16,
	.kept_max = 4,
	.departure = DEPARTURE_NONE,
	.parse = parse_scrape,
	.export = export,
	.configure = configure_scrape,
};
