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

int64_t
times_step_ns(int64_t epoch_ns)
{
	int64_t step_ns = wall_clock_offset_ns() - epoch_ns;
	return llabs(step_ns) >= CLOCK_STEP_MIN_NS ? whole_ms(step_ns) : 0;
}

int64_t
times_now_ns(const struct group_page *page)
{
	return clock_ns(CLOCK_REALTIME) - times_step_ns(page->epoch_ns);
}

/** An opened file has its own time. */
static int64_t
step_of(const struct window *window)
{
	return window != NULL && window->report.origin != ORIGIN_FILE
		       ? times_step_ns(window->report.started_ns -
				       window->opened_ns)
		       : 0;
}

int64_t
times_step_of_profile(uint32_t id)
{
	store_lock(&session.store);
	int64_t step_ns = step_of(store_find_window(&session.store, id));
	store_unlock(&session.store);
	return step_ns;
}

int64_t
times_oldest_ns(void)
{
	int64_t oldest_ns = joined_at + wall_clock_offset_ns();
	store_lock(&session.store);
	for (const struct window *at = session.store.windows; at != NULL;
	     at = at->next)
		oldest_ns = MIN(oldest_ns, at->report.started_ns + step_of(at));
	store_unlock(&session.store);
	return oldest_ns;
}

json_t *
times_describe(void)
{
	json_t *steps = json_object();
	store_lock(&session.store);
	for (const struct window *at = session.store.windows; at != NULL;
	     at = at->next) {
		char id[sizeof("4294967295")];
		snprintf(id, sizeof(id), "%u", at->report.id);
		if (step_of(at) != 0 && window_kind(at) != KIND_HISTORY)
			steps = json_with(steps, id, json_integer(step_of(at)));
	}
	store_unlock(&session.store);
	return json_with(json_with(json_object(), "steps", steps), "since",
			 json_integer(times_oldest_ns()));
}
