/*
 * The CPU clock of every thread, now and in the past. Under the store's lock.
 * A thread is known from the first listing that has it to the last reading.
 */
#pragma once

#include "analysis/profile/thread_cpu.h"
#include "base/os/proc.h"

struct thread_clocks {
	/** On CLOCK_MONOTONIC. */
	int64_t time_ns;
	int64_t cpu_ns[THREAD_LIST_MAX];
};

/** Takes note of a listing, and of the clocks at that moment. */
void
thread_clocks_follow(const struct thread_list *list);

void
thread_clocks_read(struct thread_clocks *clocks);

/** An estimate, from readings that lie further apart as they age. */
void
thread_clocks_at(int64_t time_ns, struct thread_clocks *clocks);

void
thread_clocks_since(const struct thread_clocks *from,
		    struct thread_cpu_list *used);

/** Of a part of the history. */
void
thread_clocks_between(int64_t from_ns, int64_t to_ns,
		      struct thread_cpu_list *used);
