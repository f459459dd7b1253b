/* Times the export of large profiles from the store, in each format. */
#include <stdio.h>
#include <stdlib.h>

#include "analysis/format/format.h"
#include "base/clock.h"
#include "base/util.h"
#include "reading/capture/recorder.h"
#include "session/store/collect.h"
#include "session/store/eviction.h"
#include "session/store/export.h"

enum {
	DEPTH = 20,
	FUNCTIONS = 5000,
	CALLEES = 2,
	SAMPLES_PER_STACK = 10,
	RUNS = 3
};

/** The bits of a stack's number choose its path through a call graph. */
static void
add_sample(struct recorder *recorder, uint32_t number, int64_t time_ns)
{
	uint32_t path[DEPTH] = {0};
	for (int i = 1; i < DEPTH; i++)
		path[i] = hash_mix(path[i - 1],
				   (number >> (DEPTH - 1 - i)) % CALLEES + 1) %
			  FUNCTIONS;
	path[0] = number >> (DEPTH - 1);
	for (int i = DEPTH; i-- > 0;) {
		struct function_origin origin = {.first_line = path[i] + 1,
						 .chunk = "=a"};
		recorder_add_function(recorder, &origin, "f", path[i] + 2);
	}
	recorder_send(recorder, (struct sample_facts){.state = VM_LFUNC},
		      time_ns, WEIGHT_ONCE);
	recorder_clear(recorder);
}

static struct window *
fill(struct store *store, uint32_t stack_count)
{
	struct recorder *recorder = recorder_new(SOURCE_CPU);
	struct window *window = window_new(&(struct report){
		.running = true, .mode = MODE_STACK, .interval_ns = NS_PER_MS});
	if (recorder == NULL || window == NULL)
		abort();
	recorder_restart(recorder, 0);
	store_create(store, SIZE_MAX / 2);
	window_open(window, CLOCK_THREAD_CPUTIME_ID, 0);
	store_add_window(store, window);
	for (uint32_t i = 0; i < stack_count * SAMPLES_PER_STACK; i++) {
		add_sample(recorder, (uint64_t)i * 7919 % stack_count,
			   window->opened_ns + i * NS_PER_MS);
		store_lock(store);
		store->channels[SOURCE_CPU] = &recorder->channel;
		store_collect(store);
		store_unlock(store);
	}
	return window;
}

/** The least of several runs, or -1 if the file is over the limit. */
static double
time_export(struct store *store, struct window *window,
	    const struct format *format)
{
	int64_t least = INT64_MAX;
	for (int run = 0; run < RUNS; run++) {
		struct profile profile;
		struct buffer file = {0};
		struct error error;
		int64_t began = clock_ns(CLOCK_MONOTONIC);
		profile_create(&profile);
		store_export(store, window, &(struct window_mark){0}, &profile,
			     &(struct error){0});
		int status = format_write(format, &profile, &file, &error);
		least = MIN(least, clock_ns(CLOCK_MONOTONIC) - began);
		profile_destroy(&profile);
		buffer_destroy(&file);
		if (status != 0)
			return -1;
	}
	return (double)least / NS_PER_SECOND;
}

int
main(void)
{
	for (uint32_t stacks = 10000; stacks <= 1000000; stacks *= 10) {
		struct store store;
		struct window *window = fill(&store, stacks);
		printf("%8u samples over %7u stacks of %d frames, s:",
		       stacks * SAMPLES_PER_STACK, stacks, DEPTH);
		for (const struct format *format = formats;
		     format->name != NULL; format++) {
			double seconds = time_export(&store, window, format);
			if (seconds >= 0)
				printf(" %s %.3f", format->name, seconds);
			else
				printf(" %s too large", format->name);
		}
		puts("");
		store_destroy(&store);
	}
	return 0;
}
