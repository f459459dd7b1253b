/* Adds up equal samples. Any thread. */
#include "format/tally.h"

struct table
tally_samples(const struct profile *profile, struct buffer *out)
{
	struct table tallies = TABLE_OF(struct tally_key, struct tally);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct profile_sample *sample = &profile->samples[i];
		if (sample->count == 0)
			continue;
		struct tally_key key = {sample->stack, sample->trace,
					sample->state};
		uint32_t id = table_intern(&tallies, &key);
		if (id == 0) {
			out->failed = true;
			break;
		}
		struct tally *tally = table_row(&tallies, id);
		tally->count += sample->count;
	}
	return tallies;
}
