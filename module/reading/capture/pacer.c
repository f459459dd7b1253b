/* Sets the clocks for the next sample. Signal-safe. */
#include "reading/capture/pacer.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/util.h"

#define OFFSET_RANGE (INT64_C(1) << 32)
#define GOLDEN_STEP UINT32_C(0x9e3779b9)
/** Without some chance, there would be periods that fit the golden ratio. */
#define DITHER_RANGE (UINT32_C(1) << 25)

/** Setting a period is dear, so short intervals keep an offset for a while. */
#define HELD_INTERVAL_MAX_NS (4 * NS_PER_MS)
#define HOLD_NS (8 * NS_PER_MS)
/** A longer delay means that the thread was off its CPU or in the kernel. */
#define LOST_MAX_NS (NS_PER_MS / 12)
enum { LOST_SMOOTHING = 4 };
/** A signal of the task clock that is this late was lost in the kernel. */
#define LATE_NS (NS_PER_MS / 2)
/** The timer goes on for so many intervals after its last sign of use. */
enum { TIMER_GRACE_INTERVALS = 50 };

void
pacer_open(struct pacer *pacer, const struct cpu_account *account)
{
	pacer->event_fd = -1;
	pacer->period_ns = account->interval_ns;
	pacer->signals_left = 1;
	pacer->offset = OFFSET_RANGE / 2;
	pacer->random = clock_ns(CLOCK_MONOTONIC);
	pacer->timer_needed_until_ns = 0;
}

int64_t
pacer_next_period(struct pacer *pacer, int64_t interval_ns)
{
	if (--pacer->signals_left > 0)
		return interval_ns;
	pacer->signals_left =
		interval_ns < HELD_INTERVAL_MAX_NS ? HOLD_NS / interval_ns : 1;
	pacer->random = hash_mix(pacer->random, 1);
	uint32_t offset = pacer->offset + GOLDEN_STEP - DITHER_RANGE / 2 +
			  (uint32_t)(pacer->random % DITHER_RANGE);
	int64_t shift = (int64_t)offset - pacer->offset;
	pacer->offset = offset;
	return interval_ns + interval_ns * shift / OFFSET_RANGE;
}

/**
 * Setting a period starts it anew, so the time since the signal was raised is
 * lost. Each move of the offset makes up for that.
 */
static void
set_period(struct pacer *pacer, int64_t period_ns, int64_t interval_ns)
{
	int fd = pacer->event_fd;
	if (period_ns == pacer->period_ns || !descriptor_is_ours(fd))
		return;
	int64_t settings = pacer->signals_left > 1 ? 2 : 1;
	int64_t cut_ns =
		period_ns == interval_ns
			? 0
			: MIN(settings * pacer->lost_ns, period_ns / 2);
	int64_t real_ns = period_ns - cut_ns;
	if (syscall(SYS_ioctl, fd, PERF_EVENT_IOC_PERIOD, &real_ns) != 0)
		return;
	int64_t now = clock_ns(CLOCK_MONOTONIC), lost_ns = now - pacer->due_ns;
	if (lost_ns > 0 && lost_ns < LOST_MAX_NS)
		pacer->lost_ns += (lost_ns - pacer->lost_ns) / LOST_SMOOTHING;
	pacer->period_ns = period_ns;
	pacer->due_ns = now - cut_ns;
}

/** A thread that stays out of the kernel is spared the timer's signals. */
static void
put_off_timer(const struct pacer *pacer, int64_t interval_ns)
{
	struct itimerspec times = {
		.it_interval = timespec_from_ns(interval_ns),
		.it_value = timespec_from_ns(pacer->period_ns + LATE_NS)};
	timer_settime(pacer->timer, 0, &times, NULL);
}

int64_t
pacer_tick(struct pacer *pacer, struct cpu_account *account,
	   const siginfo_t *info, struct tick tick)
{
	if (!account->has_task_clock)
		return cpu_account_tick(account, info, tick);
	int64_t interval_ns = account->interval_ns;
	bool is_timer = info->si_code == SI_TIMER;
	if (!is_timer) {
		account->lead_ns += interval_ns - pacer->period_ns;
		pacer->due_ns += pacer->period_ns;
	}
	int64_t weight = cpu_account_tick(account, info, tick);
	bool is_timer_needed =
		account->charged_ns < pacer->timer_needed_until_ns;
	if (is_timer) {
		if (weight > 0 || !is_timer_needed)
			pacer->timer_needed_until_ns =
				account->charged_ns +
				TIMER_GRACE_INTERVALS * interval_ns;
		return weight;
	}
	set_period(pacer, pacer_next_period(pacer, interval_ns), interval_ns);
	if (!account->sees_each_tick && !is_timer_needed)
		put_off_timer(pacer, interval_ns);
	return weight;
}
