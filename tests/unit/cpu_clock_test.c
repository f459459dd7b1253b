/* Which tick gets the time that the task clock has missed. */
#include "seeded.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/thread.h"
#include "sampler/cpu_clock.h"
#include "sampler/task_clock.h"

#define INTERVAL_NS (NS_PER_MS / 5)

enum { IN_LOOP = 0x1000, AFTER_SYSTEM_CALL = 0x2000 };

static struct cpu_clock account;

/** The weight of a tick in the kernel, so long after one of the task clock. */
static int64_t
kernel_tick_weight(uintptr_t pc, int64_t gap_ns)
{
	cpu_clock_tick(&account, &(siginfo_t){.si_code = POLL_IN},
		       (struct tick){IN_LOOP, NS_PER_SECOND});
	account.charged_ns = clock_ns(account.id) - kernel_tick_ns();
	account.system_ns -= kernel_tick_ns();
	return cpu_clock_tick(&account, &(siginfo_t){.si_code = SI_TIMER},
			      (struct tick){pc, NS_PER_SECOND + gap_ns});
}

static void
our_own_signal_claims_no_kernel_time(void **state)
{
	(void)state;
	signal(SIGPROF, SIG_IGN);
	struct target target = {.thread_id = gettid()};
	pthread_getcpuclockid(pthread_self(), &target.cpu_clock);
	struct error error;
	cpu_clock_init(&account, &target, INTERVAL_NS);
	assert_int_equal(cpu_clock_arm(&account, &target, &error), 0);
	if (account.task_clock_errno != 0) {
		print_message("skipped: this kernel forbids perf: %s\n",
			      strerror(account.task_clock_errno));
		skip();
	}
	for (int i = 0; i < 30000 && !task_clock_is_ticking(); i++)
		thread_sleep(NS_PER_MS);
	assert_true(task_clock_is_ticking());

	assert_int_equal(kernel_tick_weight(IN_LOOP, 3000), 0);
	assert_true(kernel_tick_weight(AFTER_SYSTEM_CALL, 3000) > 0);
	assert_true(kernel_tick_weight(IN_LOOP, INTERVAL_NS) > 0);
	cpu_clock_disarm(&account);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(our_own_signal_claims_no_kernel_time),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
