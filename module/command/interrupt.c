/* Lets Ctrl-C be answered with what is sampled. Partly in their handler. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "command/bindings.h"

/** timeout(1) signals its child and then the group, which is one request. */
#define REPEAT_NS (500 * NS_PER_MS)

static _Atomic int64_t came_at;

static void
on_interrupt(int number)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	if (came_at == 0) {
		came_at = now;
	} else if (now - came_at > REPEAT_NS) {
		sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL},
			  NULL);
		syscall(SYS_kill, getpid(), number);
	}
}

bool
interrupt_has_come(void)
{
	return came_at != 0;
}

static int
run_catch_interrupt(struct call *call)
{
	struct sigaction action = {.sa_handler = on_interrupt,
				   .sa_flags = SA_RESTART};
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	return call_return_true(call, 0);
}

static int
run_is_interrupted(struct call *call)
{
	lua_pushboolean(call->L, interrupt_has_come());
	return 1;
}

const struct binding interrupt_bindings[] = {
	{"catch_interrupt", .run = run_catch_interrupt},
	{"is_interrupted", .run = run_is_interrupted},
	{0},
};
