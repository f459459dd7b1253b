/* Any number of threads may each read a process of its own choice. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "reading/signal/peek.h"

enum { THREAD_COUNT = 32 };

static pthread_barrier_t all_have_chosen;

static void *
choose(void *process)
{
	peek_from(process);
	pthread_barrier_wait(&all_have_chosen);
	return (void *)peek_current_process();
}

static void
each_thread_keeps_its_process(void **state)
{
	(void)state;
	struct peek_process processes[THREAD_COUNT];
	pthread_t threads[THREAD_COUNT];
	pthread_barrier_init(&all_have_chosen, NULL, THREAD_COUNT);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_create(&threads[i], NULL, choose, &processes[i]);
	for (int i = 0; i < THREAD_COUNT; i++) {
		void *current;
		pthread_join(threads[i], &current);
		assert_ptr_equal(current, &processes[i]);
	}
	assert_null(peek_current_process());
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_keeps_its_process)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
