/* Weighs the ticks of the CPU clocks. Signal-safe. */
#include "reading/capture/cpu_account.h"

#include "base/clock.h"
#include "base/util.h"

/* The low bits of a CPU clock's id choose what it counts. */
enum { CLOCK_KIND_MASK = 3, CLOCK_USER_AND_SYSTEM = 0, CLOCK_USER = 1 };

/** So much time waits for a tick in the kernel; more goes to any tick. */
#define UNCLAIMED_MAX_NS (40 * NS_PER_MS)
/** Likewise in intervals, where that is more. */
enum { UNCLAIMED_INTERVALS_MAX = 6 };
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
cpu_account_open(struct cpu_account *account, clockid_t clock,
		 int64_t interval_ns)
{
	*account = (struct cpu_account){.id = clock,
					.interval_ns = interval_ns,
					.sees_each_tick =
						interval_ns < kernel_tick_ns(),
					.charged_ns = clock_ns(clock),
					.system_ns = system_time(clock)};
}

static int64_t
intervals_owed(const struct cpu_account *account)
{
	return (clock_ns(account->id) + account->lead_ns -
		account->charged_ns) /
	       account->interval_ns;
}

static int64_t
charge(struct cpu_account *account, int64_t intervals)
{
	int64_t weight = intervals > 0 ? intervals * account->interval_ns : 0;
	account->charged_ns += weight;
	return weight;
}

int64_t
cpu_account_charge(struct cpu_account *account)
{
	return charge(account, intervals_owed(account));
}

/** Whether the host has not run since the task clock's signal. */
static bool
is_in_own_delivery(const struct cpu_account *account, struct tick tick)
{
	return tick.pc == account->latest_task_tick.pc &&
	       tick.time_ns - account->latest_task_tick.time_ns <
		       DELIVERY_MAX_NS;
}

/**
 * A rare tick in the kernel is worth its own length, not all that was ever
 * missed. Frequent ones may take more, which evens out their chance.
 */
static int64_t
kernel_claim(struct cpu_account *account, int64_t system_ns, struct tick tick)
{
	int64_t grown = system_ns - account->system_ns;
	if (grown <= 0)
		return 0;
	account->system_ns = system_ns;
	/* The task clock has counted that time, which is not the host's. */
	if (is_in_own_delivery(account, tick))
		return 0;
	bool is_frequent = account->charged_ns - account->in_kernel_at_ns <
			   UNCLAIMED_MAX_NS;
	account->in_kernel_at_ns = account->charged_ns;
	return is_frequent ? 2 * grown : grown;
}

/**
 * The weight of a signal when the timer skips kernel ticks. System time then
 * covers several, and only the registers tell where the last one landed.
 */
static int64_t
sparse_tick(struct cpu_account *account, const siginfo_t *info,
	    struct tick tick)
{
	int64_t owed = intervals_owed(account);
	int64_t unclaimed_max = MAX(UNCLAIMED_MAX_NS / account->interval_ns,
				    UNCLAIMED_INTERVALS_MAX);
	/* The signal was blocked, or the task clock has stopped. */
	if (owed > 2 * unclaimed_max)
		return charge(account, owed);
	if (info->si_code != SI_TIMER)
		return owed < 0 ? 0
				: charge(account, MAX(owed - unclaimed_max, 1));
	int64_t system_ns = system_time(account->id);
	bool is_in_kernel =
		tick.leaves_kernel && system_ns > account->system_ns;
	account->system_ns = system_ns;
	/* Twice its due, so that what is owed does not pile up by chance. */
	return is_in_kernel
		       ? charge(account,
				MIN(owed, 2 * (1 + (int64_t)info->si_overrun)))
		       : 0;
}

int64_t
cpu_account_tick(struct cpu_account *account, const siginfo_t *info,
		 struct tick tick)
{
	if (!account->has_task_clock)
		return cpu_account_charge(account);
	if (!account->sees_each_tick)
		return sparse_tick(account, info, tick);
	if (info->si_code != SI_TIMER) {
		account->latest_task_tick = tick;
		return account->surplus-- > 0 ? 0 : charge(account, 1);
	}
	/*
	 * What the task clock missed was spent in the kernel. A tick that
	 * landed there is delivered on the way out, in the code that went in.
	 */
	int64_t system_ns = system_time(account->id),
		owed = intervals_owed(account);
	int64_t claimed =
		kernel_claim(account, system_ns, tick) / account->interval_ns;
	/* The task clock also counts time that a hypervisor has taken. */
	account->surplus = -owed;
	return charge(account,
		      MAX(MIN(owed, claimed),
			  owed - UNCLAIMED_MAX_NS / account->interval_ns));
}
