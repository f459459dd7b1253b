/* The rules of continuous profilers, from their source. Any thread. */
#include "session/for_collectors.h"

#include <string.h>

#include "base/clock.h"
#include "base/util.h"

enum {
	/* Pyroscope refuses more records, and a file that unpacks to 4 MiB. */
	RECORDS_MAX = 16000,
	RECORD_BYTES_MAX = 3 << 20,
	BYTES_PER_RECORD = 48,
	BYTES_PER_FRAME = 2,
	PROBE_COUNT = 256,
};

void
profile_fit_for_collectors(struct profile *profile, bool is_difference)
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

uint32_t
profile_collectors_limit(const struct profile *profile)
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
