/* Reads saved profiles, and puts them into the store to be served. Any thread.
 */
#include "command/saved.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "analysis/format/read.h"
#include "base/memory.h"
#include "session/session.h"
#include "sources/history/past.h"
#include "sources/history/recording.h"

#define COMMAND_WORK_MEMORY ((ssize_t)1 << 30)

int
saved_keep_file(const char *name, struct buffer *file, struct report *report,
		struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	int status = profile_read(buffer_text(file), file->size,
				  COMMAND_READ_SIZE_MAX, &profile, error);
	*report = profile.report;
	profile_destroy(&profile);
	if (status != 0)
		return -1;
	struct window *window = window_new(&(struct report){0});
	if (window == NULL)
		return error_out_of_memory(error);
	snprintf(report->name, sizeof(report->name), "%s", name);
	window->report = *report;
	window->file = *file;
	*file = (struct buffer){0};
	/* Only the command keeps files, and its memory is its own. */
	work_memory.limit = SSIZE_MAX / 2;
	store_lock(&session.store);
	session.store.budget.used += window->file.capacity;
	store_add_window(&session.store, window);
	report->id = window->report.id;
	store_unlock(&session.store);
	return 0;
}

int
saved_read_directory(const char *directory, const struct query *query,
		     struct profile *profile, struct error *error)
{
	char requests[PATH_MAX];
	snprintf(requests, sizeof(requests), "%s" REQUESTS_DIRECTORY,
		 directory);
	struct selection selection = {
		query->request != 0 ? requests : directory, query->from_ns,
		query->to_ns != 0 ? query->to_ns : INT64_MAX,
		query->request != 0,
		.reading = {getpid(), .request = query->request}};
	work_memory.limit = MAX(work_memory.limit, COMMAND_WORK_MEMORY);
	if (past_add_archived(&selection, query, profile, error) != 0)
		return -1;
	if (profile->report.interval_ns != 0)
		return 0;
	if (profile->report.warning_count > 0)
		return error_set(error, EINVAL, "%s",
				 profile->report.warnings[0]);
	if (query->request != 0)
		return error_set(error, ENOENT,
				 "%s has no slow request with id %" PRIu64,
				 directory, query->request);
	return past_refuse_span(&selection, error);
}

json_t *
saved_list_directory(const char *directory, struct report *warnings,
		     struct error *error)
{
	struct time_span span;
	struct disk_query disk;
	if (past_find_span(&(struct selection){.directory = directory}, &span,
			   error) != 0)
		return NULL;
	recording_adopt(directory, 0, 0);
	recording_select(&(struct query){0}, KIND_REQUESTS, &disk);
	return past_add_notes(json_array(), &disk.selection, NOTE_REQUESTS,
			      warnings, error);
}

static int
add_empty_window(struct report report, struct error *error)
{
	struct window *window = window_new(&report);
	if (window == NULL)
		return error_out_of_memory(error);
	store_lock(&session.store);
	store_add_window(&session.store, window);
	store_unlock(&session.store);
	return 0;
}

int
saved_open_directory(const char *directory, const struct query *query,
		     struct error *error)
{
	struct profile profile;
	profile_create(&profile);
	int status = saved_read_directory(directory, query, &profile, error);
	struct report report = profile.report;
	profile_destroy(&profile);
	if (status != 0)
		return -1;
	recording_adopt(directory, query->from_ns, query->to_ns);
	snprintf(report.name, sizeof(report.name), "%s", directory);
	report.id = 0;
	report.origin = ORIGIN_HISTORY;
	return add_empty_window(report, error) != 0
		       ? -1
		       : add_empty_window(
				 (struct report){.origin = ORIGIN_REQUESTS,
						 .clock = PROFILE_CLOCK_REQUEST,
						 .interval_ns =
							 report.interval_ns},
				 error);
}
