/*
 * Preloaded into a host: holds a thread where it reads a CPU clock, which the
 * samplers' threads do only in the middle of their work.
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char *_Atomic wanted;
static _Atomic bool is_held;

/** Returns once the thread of that name is held; NULL lets it go. */
void
holding_set(const char *name)
{
	wanted = name;
	while (is_held != (name != NULL))
		usleep(1000);
}

int
/* NOLINTNEXTLINE(*-parameter-name): those of libc are reserved. */
clock_gettime(clockid_t clock, struct timespec *time)
{
	char name[16];
	const char *held_name = wanted;
	if (held_name != NULL &&
	    (clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID) &&
	    prctl(PR_GET_NAME, name) == 0 && strcmp(name, held_name) == 0) {
		is_held = true;
		while (wanted != NULL)
			usleep(1000);
		is_held = false;
	}
	return (int)syscall(SYS_clock_gettime, clock, time);
}
