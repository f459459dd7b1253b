/* Measures the steps of the wall clock. Any thread. */
#include "delivery/group/times.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/os/descriptors.h"
#include "base/util.h"
#include "session/session.h"

/** When this process first joined, on CLOCK_MONOTONIC. A child has its own. */
static _Atomic int64_t joined_at;
static pid_t joined_pid;

/** Where /proc hides the boot's id, the minute of the boot stands in. */
static uint64_t
boot_hash(void)
{
	char id[64];
	int fd =
		descriptor_open("/proc/sys/kernel/random/boot_id", O_RDONLY, 0);
	ssize_t size = read(fd, id, sizeof(id));
	descriptor_close(fd);
	return size > 0 ? hash_bytes(0, id, size)
			: hash_mix(1, wall_clock_offset_ns() /
					      (60 * NS_PER_SECOND));
}

void
times_prepare(struct group_page *page)
{
	if (joined_pid != getpid())
		joined_at = clock_ns(CLOCK_MONOTONIC);
	joined_pid = getpid();
	uint64_t boot = boot_hash();
	if (page->boot == boot)
		return;
	page->epoch_ns = wall_clock_offset_ns();
	page->boot = boot;
}

/** `offset_ns` is an earlier wall_clock_offset_ns(). Usually 0. */
static int64_t
step_since(int64_t offset_ns)
{
	int64_t step_ns = wall_clock_offset_ns() - offset_ns;
	return llabs(step_ns) >= CLOCK_STEP_MIN_NS ? whole_ms(step_ns) : 0;
}

struct segment
times_group_run(int64_t epoch_ns)
{
	int64_t shift_ns = step_since(epoch_ns);
	return (struct segment){shift_ns, clock_ns(CLOCK_REALTIME),
				.shift_ns = shift_ns,
				.written_shift_ns = shift_ns};
}

int64_t
times_now_ns(const struct group_page *page)
{
	return clock_ns(CLOCK_REALTIME) - step_since(page->epoch_ns);
}

/** One that has never run is from a file, and has its own time. */
static int64_t
step_of(struct window *window)
{
	if (window == NULL || window->opened_ns == 0)
		return 0;
	window_follow_clock(window);
	return step_since(window->report.started_ns - window->opened_ns);
}

int64_t
times_step_of_profile(uint32_t id)
{
	store_lock(&session.store);
	int64_t step_ns = step_of(store_find_window(&session.store, id));
	store_unlock(&session.store);
	return step_ns;
}

json_t *
times_describe(void)
{
	json_t *steps = json_object();
	int64_t since_ns = joined_at + wall_clock_offset_ns();
	store_lock(&session.store);
	for (struct window *at = session.store.windows; at != NULL;
	     at = at->next) {
		char id[sizeof("4294967295")];
		snprintf(id, sizeof(id), "%u", at->report.id);
		int64_t step_ns = step_of(at);
		if (step_ns != 0)
			steps = json_with(steps, id, json_integer(step_ns));
		since_ns = MIN(since_ns, at->report.started_ns + step_ns);
	}
	store_unlock(&session.store);
	return json_pack("{so sI}", "steps", steps, "since",
			 (json_int_t)since_ns);
}
