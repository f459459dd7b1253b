/* The times of samples, against programs that repeat. */
#include "seeded.h"

#include "base/clock.h"
#include "base/util.h"
#include "reading/capture/pacer.h"

enum { SAMPLES = 6000, PHASES = 20, QUARTER = PHASES / 4, SEEDS = 20 };

/** Any quarter of the period has 25% of the samples, to within 3 points. */
static void
check_pace(int64_t interval_ns, int64_t period_ns, uint64_t seed)
{
	struct pacer pacer;
	pacer_open(&pacer, &(struct cpu_account){.interval_ns = interval_ns});
	pacer.random = seed;
	int hits[PHASES] = {0};
	int64_t time_ns = 0, gap_ns = interval_ns;
	for (int i = 0; i < SAMPLES; i++) {
		time_ns += gap_ns;
		hits[time_ns % period_ns * PHASES / period_ns]++;
		gap_ns = pacer_next_period(&pacer, interval_ns);
	}
	for (int phase = 0; phase < PHASES; phase++) {
		int sum = 0;
		for (int i = 0; i < QUARTER; i++)
			sum += hits[(phase + i) % PHASES];
		assert_in_range(sum, SAMPLES * 22 / 100, SAMPLES * 28 / 100);
	}
	assert_in_range(time_ns, SAMPLES * interval_ns - interval_ns,
			SAMPLES * interval_ns + interval_ns);
}

static void
no_period_keeps_step_and_the_rate_holds(void **state)
{
	(void)state;
	static const int64_t intervals_us[] = {100,  500,  1000,  2000,  4000,
					       5000, 8000, 10000, 10101, 20000};
	static const int64_t periods_ms[] = {1, 4, 8, 10};
	for (size_t i = 0; i < lengthof(intervals_us); i++) {
		for (size_t k = 0; k < lengthof(periods_ms) * SEEDS; k++)
			check_pace(intervals_us[i] * 1000,
				   periods_ms[k / SEEDS] * NS_PER_MS, k);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_period_keeps_step_and_the_rate_holds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
