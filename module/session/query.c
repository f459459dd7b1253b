/* Parses and applies what an export asks for. Any thread. */
#include "session/query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile/aggregate.h"
#include "analysis/profile/merge.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"
#include "session/symbols/source_lines.h"

/** In the year 2255, where nanoseconds still fit. */
#define TIME_MAX 9e9

enum { MAX_PAUSE_MS_DEFAULT = 100 };

#define HALF_A_DAY_NS (NS_PER_SECOND * 12 * 3600)

/** A time of day is the last one up to `latest`. */
static bool
read_time(struct options options, const char *name, int64_t now, int64_t latest,
	  int64_t *time_ns)
{
	struct error ignored;
	double seconds = 0;
	const char *text = "";
	/* It stays empty unless the value is text. */
	option_string(options, name, &text, &ignored);
	if (option_number(options, name, -TIME_MAX, TIME_MAX, &seconds,
			  &ignored) == 0) {
		*time_ns = __builtin_llround(seconds * NS_PER_SECOND);
	} else if (strcmp(text, "now") == 0) {
		*time_ns = now;
	} else if (time_parse(text, latest, time_ns)) {
		*time_ns = MAX(*time_ns, 1);
	} else if (*text == '-' && duration_parse(text, time_ns)) {
		*time_ns = MIN(*time_ns, -1);
	} else {
		return false;
	}
	if (*time_ns < 0)
		*time_ns = MAX(now + *time_ns, 1);
	return true;
}

static int
parse_range(struct options options, struct query *query, struct error *error)
{
	static const char allowed[] =
		"a time such as -10m, 03:12 or 2026-01-31T03:12:00Z, Unix "
		"seconds, or negative seconds before now";
	int64_t now = clock_ns(CLOCK_REALTIME);
	if (!read_time(options, "from", now, now, &query->from_ns))
		return option_refuse(options, "from", allowed, error);
	if (!read_time(options, "to", now, now, &query->to_ns))
		return option_refuse(options, "to", allowed, error);
	/* At 03:15, the range from 03:12 to 03:20 does not end yesterday. */
	if (query->to_ns != 0 && query->to_ns <= query->from_ns)
		read_time(options, "to", now, query->from_ns + HALF_A_DAY_NS,
			  &query->to_ns);
	if (query->to_ns != 0 && query->to_ns <= query->from_ns)
		return option_refuse(options, "to", "later than 'from'", error);
	return 0;
}

int
query_parse(struct options options, enum profile_kind kind, struct query *query,
	    struct error *error)
{
	int64_t id = PROFILE_LATEST, max_samples = 0, request = 0;
	int view = -1;
	const char *views[MEASURE_COUNT];
	for (int row = 0; row < MEASURE_COUNT; row++)
		views[row] = profile_measures[row].name;
	double max_pause = MAX_PAUSE_MS_DEFAULT;
	const char *format = NULL, *path = NULL;
	*query = (struct query){.kind = kind};
	if (option_integer(options, "id", 0, UINT32_MAX, &id, error) != 0 ||
	    option_integer(options, "request", 1, INT64_C(1) << 52, &request,
			   error) != 0 ||
	    option_integer(options, "max_samples", 1, UINT32_MAX, &max_samples,
			   error) != 0 ||
	    option_choice(options, "view", views + MEASURE_ALLOCATED,
			  MEASURE_COUNT - MEASURE_ALLOCATED, &view,
			  error) != 0 ||
	    option_duration(options, "max_pause", NS_PER_MS, 0, 3600000,
			    &max_pause, error) != 0 ||
	    option_string(options, "label", &query->label, error) != 0 ||
	    option_string(options, "format", &format, error) != 0 ||
	    option_string(options, "path", &path, error) != 0 ||
	    parse_range(options, query, error) != 0)
		return -1;
	if (query->label != NULL &&
	    (query->label[0] == ':' || strchr(query->label, ':') == NULL))
		return option_refuse(options, "label", "key:value", error);
	query->id = id;
	query->max_pause_ns = __builtin_llround(max_pause * NS_PER_MS);
	query->request = request;
	query->max_samples = max_samples;
	query->view = MEASURE_ALLOCATED + view;
	query->format = format_choose(format, path, error);
	return query->format != NULL ? 0 : -1;
}

bool
query_is_plain(const struct query *query)
{
	return query->label == NULL && query->view == MEASURE_TIME &&
	       query->max_samples == 0;
}

static void
keep_label(struct profile *profile, const char *label)
{
	char *key = strdup(label), *value = key;
	profile->failed |= key == NULL;
	strsep(&value, ":");
	profile_filter(profile, (struct label_text){key, .value = value});
	free(key);
}

static int
choose_view(struct profile *profile, enum profile_measure view,
	    struct error *error)
{
	const struct report *report = &profile->report;
	const struct measure_facts *wanted = &profile_measures[view],
				   *own = report_measure(report);
	if (!own->is_memory)
		return error_set(error, EINVAL,
				 "option 'view' is for a profile of memory, "
				 "and this one is of %s",
				 report_is_foreign(report) ? report->type
							   : own->title);
	if (strcmp(wanted->title, own->title) != 0)
		return error_set(error, EINVAL,
				 "option 'view' is '%s', but this profile has "
				 "the view '%s'",
				 wanted->name, own->name);
	profile_set_measure(profile, view);
	return 0;
}

enum {
	/* Pyroscope refuses more records, and a file that unpacks to 4 MiB. */
	RECORDS_MAX = 16000,
	RECORD_BYTES_MAX = 3 << 20,
	BYTES_PER_RECORD = 48,
	BYTES_PER_FRAME = 2,
	PROBE_COUNT = 256,
};

/** To what Pyroscope and Parca accept, by their source. */
static void
fit_for_collectors(struct profile *profile, bool is_difference)
{
	/* Pyroscope makes a series of each set of labels. */
	for (uint32_t i = 0; i < profile->sample_count; i++)
		profile->samples[i].trace = 0;
	/* They know these counts by Go's name. */
	if (profile->report.origin == ORIGIN_PARKED)
		strcpy(profile->report.type, "goroutine");
	if (!report_measure(&profile->report)->is_memory)
		return;
	/* It also rejects an old profile, and Parca takes a duration for a
	 * delta. */
	profile->report.started_ns = clock_ns(CLOCK_REALTIME);
	if (!is_difference)
		profile->report.duration_ns = 0;
}

/** How many distinct samples keep the file within their limits. */
static uint32_t
collectors_limit(const struct profile *profile)
{
	uint64_t frame_count = 0;
	for (uint64_t i = 0; i < PROBE_COUNT && profile->sample_count > 0;
	     i++) {
		for (uint32_t id = profile->samples[i * profile->sample_count /
						    PROBE_COUNT]
					   .stack;
		     id != 0; id = profile_stack(profile, id)->caller)
			frame_count++;
	}
	/* In coarse steps, so that the limit is the same from scrape to scrape.
	 */
	uint32_t limit = RECORDS_MAX;
	while (limit * (BYTES_PER_RECORD +
			BYTES_PER_FRAME * frame_count / PROBE_COUNT) >
	       RECORD_BYTES_MAX)
		limit /= 2;
	return MAX(limit, 1);
}

int
query_apply(const struct query *query, struct profile *profile,
	    struct error *error)
{
	if (query->view != MEASURE_TIME &&
	    choose_view(profile, query->view, error) != 0)
		return -1;
	if (query->label != NULL)
		keep_label(profile, query->label);
	uint32_t max_samples = query->max_samples;
	if (query->is_for_collectors)
		fit_for_collectors(profile, query->difference_ns != 0);
	if (query->is_for_collectors && max_samples == 0)
		max_samples = collectors_limit(profile);
	if (max_samples != 0)
		profile_thin(profile, max_samples,
			     format_holds_times(query->format));
	/* A file's names are not this process's. */
	if (query->shows_source && format_is_for_page(query->format) &&
	    profile->report.origin != ORIGIN_FILE)
		profile_add_source_lines(profile);
	table_drop_index(&profile->stacks);
	return 0;
}

int
query_write(const struct query *query, struct profile *profile,
	    struct buffer *out, struct report *report, struct error *error)
{
	if (query_apply(query, profile, error) != 0)
		return -1;
	*report = profile->report;
	return format_write(query->format, profile, out, error);
}
