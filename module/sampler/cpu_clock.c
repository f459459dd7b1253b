/* The clocks that drive sampling. Any thread; ticks run in the handler. */
#include "sampler/cpu_clock.h"

#include "base/clock.h"
#include "base/util.h"
#include "sampler/task_clock.h"

/* The low bits of a CPU clock's id choose what it counts. */
enum { CLOCK_KIND_MASK = 3, CLOCK_USER_AND_SYSTEM = 0, CLOCK_USER = 1 };

/** So much time waits for a tick in the kernel; more goes to any tick. */
#define UNCLAIMED_MAX_NS (40 * NS_PER_MS)
/** A signal's way through the kernel and the handler is shorter than this. */
#define DELIVERY_MAX_NS (NS_PER_MS / 20)

/** Grows exactly when the kernel's tick interrupts the kernel. */
static int64_t
system_time(clockid_t id)
{
	id &= ~CLOCK_KIND_MASK;
	int64_t both = clock_ns(id | CLOCK_USER_AND_SYSTEM);
	return both - clock_ns(id | CLOCK_USER);
}

void
cpu_clock_init(struct cpu_clock *clock, const struct target *target,
	       int64_t interval_ns)
{
	*clock =
		(struct cpu_clock){.id = target->cpu_clock,
				   .interval_ns = interval_ns,
				   .charged_ns = clock_ns(target->cpu_clock),
				   .system_ns = system_time(target->cpu_clock)};
}

int
cpu_clock_arm(struct cpu_clock *clock, const struct target *target,
	      struct error *error)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = SIGPROF};
	event._sigev_un._tid = target->thread_id;
	if (timer_create(clock->id, &event, &clock->timer) != 0)
		return error_from_errno(error, "cannot create a CPU timer");
	clock->has_timer = true;
	if (clock->interval_ns < kernel_tick_ns())
		clock->task_clock_errno =
			task_clock_start(target->thread_id, clock->interval_ns);
	clock->charged_ns = clock_ns(clock->id);
	struct timespec interval = timespec_from_ns(clock->interval_ns);
	if (timer_settime(clock->timer, 0,
			  &(struct itimerspec){interval, interval}, NULL) == 0)
		return 0;
	error_from_errno(error, "cannot set a CPU timer");
	cpu_clock_disarm(clock);
	return -1;
}

void
cpu_clock_disarm(struct cpu_clock *clock)
{
	if (clock->has_timer)
		timer_delete(clock->timer);
	clock->has_timer = false;
	task_clock_stop();
}

static int64_t
intervals_owed(const struct cpu_clock *clock)
{
	return (clock_ns(clock->id) - clock->charged_ns) / clock->interval_ns;
}

static int64_t
charge(struct cpu_clock *clock, int64_t intervals)
{
	int64_t weight = intervals > 0 ? intervals * clock->interval_ns : 0;
	clock->charged_ns += weight;
	return weight;
}

int64_t
cpu_clock_charge(struct cpu_clock *clock)
{
	return charge(clock, intervals_owed(clock));
}

/** Whether the host has not run since the task clock's signal. */
static bool
is_in_own_delivery(const struct cpu_clock *clock, struct tick tick)
{
	return tick.pc == clock->latest_task_tick.pc &&
	       tick.time_ns - clock->latest_task_tick.time_ns < DELIVERY_MAX_NS;
}

/**
 * A rare tick in the kernel is worth its own length, not all that was ever
 * missed. Frequent ones may take more, which evens out their chance.
 */
static int64_t
kernel_claim(struct cpu_clock *clock, int64_t system_ns, struct tick tick)
{
	int64_t grown = system_ns - clock->system_ns;
	if (grown <= 0)
		return 0;
	clock->system_ns = system_ns;
	/* The task clock has counted that time, which is not the host's. */
	if (is_in_own_delivery(clock, tick))
		return 0;
	bool is_frequent =
		clock->charged_ns - clock->in_kernel_at_ns < UNCLAIMED_MAX_NS;
	clock->in_kernel_at_ns = clock->charged_ns;
	return is_frequent ? 2 * grown : grown;
}

int64_t
cpu_clock_tick(struct cpu_clock *clock, const siginfo_t *info, struct tick tick)
{
	if (!task_clock_is_ticking())
		return cpu_clock_charge(clock);
	if (info->si_code != SI_TIMER) {
		clock->latest_task_tick = tick;
		return clock->surplus-- > 0 ? 0 : charge(clock, 1);
	}
	/*
	 * What the task clock missed was spent in the kernel. A tick that
	 * landed there is delivered on the way out, in the code that went in.
	 */
	int64_t system_ns = system_time(clock->id),
		owed = intervals_owed(clock);
	int64_t claimed =
		kernel_claim(clock, system_ns, tick) / clock->interval_ns;
	/* The task clock also counts time that a hypervisor has taken. */
	clock->surplus = -owed;
	return charge(clock, MAX(MIN(owed, claimed),
				 owed - UNCLAIMED_MAX_NS / clock->interval_ns));
}
