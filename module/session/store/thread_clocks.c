/* Gives each thread a slot, and keeps earlier readings for the history. */
#include "session/store/thread_clocks.h"

#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"
#include "session/interfaces/subject.h"

/** Enough for gaps of about an eighth of their age, over an hour. */
enum { READINGS_MAX = 64 };

struct slot {
	struct listed_thread thread;
	/** Readings before the first of these are another thread's. */
	int64_t listed_ns, seen_ns;
	bool has_ended;
};

static struct {
	/** A forked child starts anew. */
	pid_t pid;

	int slot_count, reading_count;
	struct slot slots[THREAD_LIST_MAX];
	struct thread_clocks latest;
	/** Oldest first. By slot, so that few threads touch few pages. */
	int64_t times_ns[READINGS_MAX], cpu_ns[THREAD_LIST_MAX][READINGS_MAX];
} threads;

static void
read_clocks(void)
{
	threads.latest.time_ns = clock_ns(CLOCK_MONOTONIC);
	for (int i = 0; i < threads.slot_count; i++) {
		struct slot *slot = &threads.slots[i];
		int64_t cpu_ns =
			slot->has_ended
				? -1
				: subject->thread_cpu_ns(slot->thread.id);
		/* A clock that goes back is a new thread's, with this id. */
		slot->has_ended = cpu_ns < threads.latest.cpu_ns[i];
		if (slot->has_ended)
			continue;
		threads.latest.cpu_ns[i] = cpu_ns;
		slot->seen_ns = threads.latest.time_ns;
	}
}

/** A new one, or else that of the least busy thread that has ended; or -1. */
static int
free_slot(void)
{
	if (threads.slot_count < THREAD_LIST_MAX)
		return threads.slot_count++;
	int found = -1;
	for (int i = 0; i < THREAD_LIST_MAX; i++) {
		if (threads.slots[i].has_ended &&
		    (found < 0 ||
		     threads.latest.cpu_ns[i] < threads.latest.cpu_ns[found]))
			found = i;
	}
	return found;
}

static void
follow(const struct listed_thread *thread, int64_t now)
{
	for (int i = 0; i < threads.slot_count; i++) {
		struct slot *slot = &threads.slots[i];
		if (slot->thread.id == thread->id && !slot->has_ended) {
			slot->thread = *thread;
			return;
		}
	}
	int i = free_slot();
	if (i < 0)
		return;
	threads.slots[i] = (struct slot){*thread, .listed_ns = now};
	threads.latest.cpu_ns[i] = 0;
	memset(threads.cpu_ns[i], 0, sizeof(threads.cpu_ns[i]));
}

/** The one that leaves the smallest gap for its age. */
static int
least_needed_reading(void)
{
	const int64_t *times = threads.times_ns;
	double least = __builtin_inf();
	int found = 1;
	for (int i = 1; i < READINGS_MAX - 1; i++) {
		double gap = (double)(times[i + 1] - times[i - 1]) /
			     (double)(threads.latest.time_ns - times[i]);
		if (gap < least) {
			least = gap;
			found = i;
		}
	}
	return found;
}

static void
keep_in(int64_t readings[READINGS_MAX], int dropped, int64_t value)
{
	memmove(readings + dropped, readings + dropped + 1,
		(threads.reading_count - 1 - dropped) * sizeof(*readings));
	readings[threads.reading_count - 1] = value;
}

static void
keep_reading(void)
{
	int dropped = threads.reading_count < READINGS_MAX
			      ? threads.reading_count++
			      : least_needed_reading();
	keep_in(threads.times_ns, dropped, threads.latest.time_ns);
	for (int i = 0; i < threads.slot_count; i++)
		keep_in(threads.cpu_ns[i], dropped, threads.latest.cpu_ns[i]);
}

void
thread_clocks_follow(const struct thread_list *list)
{
	if (threads.pid != getpid())
		threads.slot_count = threads.reading_count = 0;
	threads.pid = getpid();
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	for (int i = 0; i < list->count; i++)
		follow(&list->all[i], now);
	read_clocks();
	keep_reading();
}

void
thread_clocks_read(struct thread_clocks *clocks)
{
	read_clocks();
	*clocks = threads.latest;
}

void
thread_clocks_at(int64_t time_ns, struct thread_clocks *clocks)
{
	*clocks = threads.latest;
	int next = threads.reading_count;
	while (next > 1 && threads.times_ns[next - 1] > time_ns)
		next--;
	if (next == 0 || time_ns >= clocks->time_ns)
		return;
	bool is_last = next == threads.reading_count;
	int64_t from_ns = threads.times_ns[next - 1],
		to_ns = is_last ? clocks->time_ns : threads.times_ns[next];
	double part = (double)MAX(time_ns - from_ns, 0) /
		      (double)MAX(to_ns - from_ns, 1);
	for (int i = 0; i < threads.slot_count; i++) {
		int64_t from = threads.cpu_ns[i][next - 1],
			to = is_last ? clocks->cpu_ns[i]
				     : threads.cpu_ns[i][next];
		clocks->cpu_ns[i] =
			from + (int64_t)((double)(to - from) * part);
	}
	clocks->time_ns = time_ns;
}

static void
subtract(const struct thread_clocks *from, const struct thread_clocks *to,
	 struct thread_cpu_list *used)
{
	used->count = 0;
	for (int i = 0; i < threads.slot_count; i++) {
		const struct slot *slot = &threads.slots[i];
		if (slot->seen_ns < from->time_ns ||
		    slot->listed_ns > to->time_ns)
			continue;
		int64_t cpu_ns =
			to->cpu_ns[i] - (slot->listed_ns <= from->time_ns
						 ? from->cpu_ns[i]
						 : 0);
		struct thread_cpu thread = {
			slot->thread.id,
			.cpu_ns = MIN(cpu_ns, to->time_ns - from->time_ns)};
		memcpy(thread.name, slot->thread.name, sizeof(thread.name));
		thread_cpu_add(used, thread);
	}
}

void
thread_clocks_since(const struct thread_clocks *from,
		    struct thread_cpu_list *used)
{
	read_clocks();
	subtract(from, &threads.latest, used);
}

void
thread_clocks_between(int64_t from_ns, int64_t to_ns,
		      struct thread_cpu_list *used)
{
	struct thread_clocks from, to;
	thread_clocks_at(from_ns, &from);
	thread_clocks_at(to_ns, &to);
	subtract(&from, &to, used);
}
