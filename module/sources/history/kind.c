/* The kind `history`: a window on the past, and its directory. Any thread. */
#include <errno.h>

#include "session/profiler.h"
#include "sources/history/memory_series.h"
#include "sources/history/past.h"
#include "sources/history/recording.h"

enum {
	KEEP_SECONDS_DEFAULT = 3600,
	DISK_BYTES_MIN = 64 << 10,
	DISK_BYTES_DEFAULT = 1 << 30
};

/** Of the latest start. */
static _Atomic int64_t kept_ns;
static _Atomic uint64_t kept_bytes;

static int
parse(struct options options, struct start_options *start, struct error *error)
{
	int64_t max_bytes = DISK_BYTES_DEFAULT;
	if (option_string(options, "dir", &start->directory, error) != 0)
		return -1;
	double keep =
		start->directory != NULL ? SECONDS_MAX : KEEP_SECONDS_DEFAULT;
	if (option_duration(options, "keep", NS_PER_SECOND, 1, SECONDS_MAX,
			    &keep, error) != 0 ||
	    option_integer(options, "max_bytes", DISK_BYTES_MIN,
			   INT64_C(1) << 50, &max_bytes, error) != 0)
		return -1;
	if (start->directory == NULL &&
	    json_object_get(options.values, "max_bytes") != NULL)
		return error_set(error, EINVAL,
				 "option 'max_bytes' needs option 'dir'");
	start->keep_ns = __builtin_llround(keep * NS_PER_SECOND);
	start->max_bytes = max_bytes;
	return 0;
}

static void
start_recording(struct window *history, const struct start_options *options)
{
	kept_ns = options->keep_ns;
	kept_bytes = options->max_bytes;
	recording_start(options->recording, history);
}

/** The directory is checked with no lock held, since it may have stalled. */
static int
start(struct start_options *options, struct report *report, struct error *error)
{
	struct disk_query disk;
	/* A shorter `keep` would erase what is there. */
	bool is_shorter = options->resumes && options->keep_ns < kept_ns;
	if (is_shorter)
		options->keep_ns = kept_ns;
	if (options->resumes &&
	    recording_select(&(struct query){0}, KIND_HISTORY, &disk)) {
		options->directory = disk.directory;
		options->max_bytes = kept_bytes;
	}
	if (options->directory != NULL &&
	    (options->recording = recording_new(options, error)) == NULL)
		return -1;
	/* What is resumed with, also by other members of a group. */
	double keep = (double)options->keep_ns / NS_PER_SECOND;
	json_object_del(options->given, "dir");
	json_object_del(options->given, "max_bytes");
	int status = json_object_set_new(options->given, "keep",
					 json_real(keep)) != 0
			     ? error_out_of_memory(error)
			     : profiler_open(options, start_recording, report,
					     error);
	if (status != 0) {
		recording_delete(options->recording);
		return -1;
	}
	if (is_shorter)
		report_warn(report,
			    "option 'keep' stays at %g s, since less would "
			    "erase samples; only the application can lower it",
			    keep);
	return 0;
}

static void
after_fork(void)
{
	kept_ns = 0;
	recording_after_fork();
}

const struct kind kind_history = {
	.name = "history",
	.options = OPTIONS("interval", "keep", "clock", "mode", "dir",
			   "max_bytes"),
	.query_options = OPTIONS(QUERY_OPTIONS, "from", "to"),
	.resumes = true,
	.parse = parse,
	.start = start,
	.export = past_export_span,
	.closed = recording_end,
	.upkeep = memory_series_upkeep,
	.is_unfinished = recording_is_unfinished,
	.finish = recording_wait,
	.after_fork = after_fork,
	.hand_over = recording_hand_over_history,
	.keep_ns = profiler_history_keep_ns,
};
