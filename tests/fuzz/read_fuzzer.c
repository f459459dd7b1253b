/* What the readers accept adds up, and can be written in any format. */
#include "analysis/format/format.h"
#include "analysis/format/read.h"
#include "analysis/format/sysprof.h"
#include "fuzz.h"

static uint64_t
total_count(const struct profile *profile)
{
	uint64_t total = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		REQUIRE(sample->stack - 1 < profile->stacks.count);
		REQUIRE(sample->state < SAMPLE_STATE_COUNT &&
			sample->state != VM_STATE_COUNT);
		total += sample->count;
	}
	return total;
}

/** A sysprof file has a record for each count, or for each mean sample. */
static uint64_t
record_count(const struct profile *profile)
{
	uint64_t unit = profile->report.measure == MEASURE_TIME
				? 1
				: profile->report.interval_ns;
	return (total_count(profile) + unit / 2) / unit;
}

static void
write_all_formats(const struct profile *profile)
{
	for (const struct format *at = formats; at->name != NULL; at++) {
		struct buffer file = {0};
		struct error error;
		bool fits = at->write != sysprof_write ||
			    !report_is_foreign(&profile->report);
		REQUIRE((format_write(at, profile, &file, &error) == 0) ==
			fits);
		if (fits && at->write == sysprof_write) {
			struct profile back;
			profile_create(&back);
			REQUIRE(sysprof_read(file.data, file.size, NULL, &back,
					     &error) == 0);
			REQUIRE(total_count(&back) == record_count(profile));
			profile_destroy(&back);
		}
		buffer_destroy(&file);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile profile;
	struct error error = {0};
	profile_create(&profile);
	if (profile_read(data, size, READ_SIZE_MAX, &profile, &error) == 0) {
		/* In a profile of memory, the counts are bytes. */
		if (profile.report.measure == MEASURE_TIME)
			REQUIRE(total_count(&profile) ==
				profile.report.samples +
					profile.report.overruns);
		if (report_is_foreign(&profile.report) ||
		    record_count(&profile) < 10000)
			write_all_formats(&profile);
	} else {
		REQUIRE(error.code != 0 && error.message[0] != '\0');
	}
	profile_destroy(&profile);
	return 0;
}
