/* Parses what a profile is started with. Any thread. */
#include "session/start_options.h"

#include "base/clock.h"
#include "session/interfaces/kinds.h"

int
start_options_parse(struct options options, enum profile_origin origin,
		    struct start_options *start, struct error *error)
{
	const struct kind *kind = kinds[kind_of_origin(origin)];
	const char *const *known =
		origin == ORIGIN_HTTP ? kind->http_options : kind->options;
	const char *clock_names[PROFILE_CLOCK_COUNT];
	for (int i = 0; i < PROFILE_CLOCK_COUNT; i++)
		clock_names[i] = profile_clocks[i].name;
	int mode = MODE_STACK, clock = PROFILE_CLOCK_CPU, engine = ENGINE_COUNT;
	double interval = INTERVAL_MS_DEFAULT;
	if (options_check_known(options, known, error) != 0 ||
	    option_choice(options, "mode", mode_names, MODE_COUNT, &mode,
			  error) != 0 ||
	    option_duration(options, "interval", NS_PER_MS, 0.1, 3600000,
			    &interval, error) != 0 ||
	    option_choice(options, "clock", clock_names, PROFILE_CLOCK_COUNT,
			  &clock, error) != 0 ||
	    option_choice(options, "engine", engine_names, ENGINE_PTRACE,
			  &engine, error) != 0)
		return -1;
	*start = (struct start_options){origin,
					mode,
					clock,
					engine,
					__builtin_llround(interval * NS_PER_MS),
					.given = (json_t *)options.values};
	return kind->parse != NULL ? kind->parse(options, start, error) : 0;
}
