/* A kind of samples that takes `each` of them at every pass of the collector.
 */
#include "base/clock.h"
#include "session/sampler/sampler.h"
#include "session/start_options.h"

static int
parse(struct options options, struct start_options *start, struct error *error)
{
	start->interval_ns = 1;
	return option_integer(options, "each", 1, 100, &start->interval_ns,
			      error);
}

static int
begin(struct sampler *sampler, const struct sampling *sampling,
      struct error *error)
{
	(void)sampler, (void)sampling, (void)error;
	return 0;
}

static int
sample(struct sampler *sampler, struct error *error)
{
	(void)error;
	struct recorder *recorder = sampler->recorders[SOURCE_OF_TOY];
	recorder_add_function(recorder,
			      &(struct function_origin){1, .chunk = "=toy"},
			      "play", 2);
	for (int i = 0; i < sampler->running[SOURCE_OF_TOY].interval; i++)
		recorder_send(recorder, (struct sample_facts){0},
			      clock_ns(CLOCK_MONOTONIC), WEIGHT_ONCE);
	recorder_clear(recorder);
	return 0;
}

static const struct source source = {begin, .check = sample};

const struct kind kind_toy = {
	.name = "toy",
	.options = OPTIONS("each"),
	.query_options = OPTIONS(QUERY_OPTIONS),
	.sources = (const struct source *const[]){&source},
	.resumes = true,
	.parse = parse,
};
