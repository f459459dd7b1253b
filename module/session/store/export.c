/* Chooses the rows of each kind of export. Any thread. */
#include "session/store/export.h"

#include <string.h>

#include "session/store/translation.h"

static void
add_lost(struct profile *profile, enum vm_state state, uint64_t count)
{
	if (count > 0)
		profile_add_sample(
			profile,
			(struct profile_sample){
				.stack = profile_add_marker(profile, 0,
							    FRAME_NAME_DROPPED),
				.time_ms =
					profile->report.duration_ns / NS_PER_MS,
				.count = count,
				.state = state});
}

int
store_export(struct store *store, struct window *window,
	     struct window_mark *mark, struct profile *profile,
	     struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	struct window_mark from = *mark;
	translation.first = from.sample_count;
	mark->sample_count = translation.end;
	memcpy(mark->lost, window->lost, sizeof(mark->lost));
	int status = translation_finish(&translation, error);
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++)
		add_lost(profile, state, mark->lost[state] - from.lost[state]);
	return status;
}

/** The report of a span lacks the counts of its rows. */
static void
add_and_count(struct translation *translation, const struct window_sample *row,
	      uint32_t number, struct profile_sample sample)
{
	(void)number;
	history_count(row, &translation->profile->report);
	if (sample.count > 0)
		profile_add_sample(translation->profile, sample);
}

int
store_export_span(struct store *store, struct window *window,
		  struct history_span span, struct profile *profile,
		  struct error *error)
{
	struct translation translation =
		translation_begin(store, window, profile);
	int64_t stepped_ns = span.is_steady ? profile->report.stepped_ns : 0,
		from_ns = span.from_ns + stepped_ns,
		to_ns = span.to_ns + stepped_ns;
	uint64_t lost[SAMPLE_STATE_COUNT] = {0};
	int status = history_select(window, from_ns, to_ns, &translation.range,
				    &profile->report, error);
	if (status == 0 && span.is_steady &&
	    translation.range.to_ms != UINT32_MAX)
		window->run.cut_ms =
			MAX(window->run.cut_ms, translation.range.to_ms);
	translation.add = add_and_count;
	if (status != 0)
		translation.end = 0;
	else
		translation.first =
			history_first_row(window, translation.range);
	if (translation.range.to_ms == UINT32_MAX)
		memcpy(lost, window->lost, sizeof(lost));
	status |= translation_finish(&translation, error);
	for (int state = 0; state < SAMPLE_STATE_COUNT; state++)
		add_lost(profile, state, lost[state]);
	return status;
}
