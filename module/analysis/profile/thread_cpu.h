/* The threads that have used the most CPU time. A plain value; any thread. */
#pragma once

#include <jansson.h>
#include <stdint.h>

enum { THREAD_CPU_COUNT_MAX = 32 };

struct thread_cpu {
	int tid;
	/** As long as the kernel's names are. */
	char name[16];
	int64_t cpu_ns;
};

/** The busiest first. All zeroes is empty. */
struct thread_cpu_list {
	int count;
	struct thread_cpu all[THREAD_CPU_COUNT_MAX];
};

/** Adds to the time that the thread has there. The least busy may drop out. */
void
thread_cpu_add(struct thread_cpu_list *list, struct thread_cpu thread);

/** NULL when out of memory. */
json_t *
thread_cpu_to_json(const struct thread_cpu_list *list);

void
thread_cpu_from_json(const json_t *json, struct thread_cpu_list *list);
