/* Which tick gets the time that the task clock has missed. */
#include <pthread.h>

#include "seeded.h"

#include "base/clock.h"
#include "reading/capture/cpu_account.h"

#define INTERVAL_NS (NS_PER_MS / 5)

enum { IN_LOOP = 0x1000, AFTER_SYSTEM_CALL = 0x2000 };

static struct cpu_account account;

/** The weight of a tick in the kernel, so long after one of the task clock. */
static int64_t
kernel_tick_weight(uintptr_t pc, int64_t gap_ns)
{
	cpu_account_tick(&account, &(siginfo_t){.si_code = POLL_IN},
			 (struct tick){IN_LOOP, .time_ns = NS_PER_SECOND});
	account.charged_ns = clock_ns(account.id) - kernel_tick_ns();
	account.system_ns -= kernel_tick_ns();
	return cpu_account_tick(
		&account, &(siginfo_t){.si_code = SI_TIMER},
		(struct tick){pc, .time_ns = NS_PER_SECOND + gap_ns});
}

static void
our_own_signal_claims_no_kernel_time(void **state)
{
	(void)state;
	clockid_t clock;
	pthread_getcpuclockid(pthread_self(), &clock);
	cpu_account_open(&account, clock, INTERVAL_NS);
	account.has_task_clock = true;

	assert_int_equal(kernel_tick_weight(IN_LOOP, 3000), 0);
	assert_true(kernel_tick_weight(AFTER_SYSTEM_CALL, 3000) > 0);
	assert_true(kernel_tick_weight(IN_LOOP, INTERVAL_NS) > 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_signal_claims_no_kernel_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
