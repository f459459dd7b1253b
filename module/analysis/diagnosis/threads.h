/*
 * Sorts the samples of a profile by the thread that they are of, so that one
 * busy worker is not averaged away. Any thread.
 */
#pragma once

#include "analysis/profile/profile.h"

/** The values of these labels, as the profile's strings, or 0. */
struct thread_key {
	uint32_t server, worker, thread;
};

struct thread_load {
	struct thread_key key;
	/** Counts: by state, on the CPU, and of that inside requests. */
	uint64_t states[SAMPLE_STATE_COUNT], running, in_requests;
};

struct label_facts {
	uint32_t load;
	/** The same for requests that are labelled alike. */
	uint64_t route;
	/** The string that tells a request from others, or 0. */
	uint32_t request;
	bool is_quick;
	/** A fiber, a handler of nginx, or code that the application labels. */
	bool is_task;
	bool is_request;
};

struct threads {
	/** Of struct thread_load. */
	struct table all;
	/** By the id of a set of labels. */
	struct label_facts *labels;
	/** The count that fills a thread throughout the profile. */
	double capacity;
};

/** False if memory ran out. Destroy them in either case. */
bool
threads_create(struct threads *threads, const struct profile *profile);

void
threads_destroy(struct threads *threads);
