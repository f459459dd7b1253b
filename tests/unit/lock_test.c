/* Each breach of the rules for locks ends the process, and fails its test. */
#include "seeded.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/os/io_thread.h"
#include "base/os/worker.h"
#include "base/util.h"
#include "reading/signal/chain.h"
#include "reading/signal/gate.h"
#include "session/store/store.h"

static struct lock session = LOCK_INITIALIZER(LOCK_SESSION),
		   server = LOCK_INITIALIZER(LOCK_SERVER),
		   store = LOCK_INITIALIZER(LOCK_STORE);
static struct error error;

static void
use(void *lock)
{
	lock_take(lock);
	lock_release(lock);
}

static void
use_session(void *io)
{
	(void)io;
	use(&session);
}

static bool
observe(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)signo, (void)info, (void)context;
	use(&store);
	return true;
}

static void
wait_for_disk(struct lock *held, io_step *step)
{
	struct io_thread *io = io_thread_new(sizeof(*io), "file", NULL, &error);
	lock_take(held);
	io_thread_run(io, step, &error);
}

static void
act(const char *way)
{
	if (strcmp(way, "rightly") == 0) {
		wait_for_disk(&server, use_session);
		worker_call(use, &session, &error);
		lock_take(&store);
		lock_try(&session);
	} else if (strcmp(way, "backwards") == 0) {
		lock_take(&store);
		lock_take(&session);
	} else if (strcmp(way, "job_under_lock") == 0) {
		lock_take(&session);
		worker_call(use, &store, &error);
	} else if (strcmp(way, "early_lock_in_job") == 0) {
		worker_call(use, &server, &error);
	} else if (strcmp(way, "disk_under_brief_lock") == 0) {
		wait_for_disk(&store, NULL);
	} else if (strcmp(way, "disk_needs_lock") == 0) {
		wait_for_disk(&session, use_session);
	} else if (strcmp(way, "in_handler") == 0) {
		signal_chain_join(SIGUSR1, observe, &error);
		raise(SIGUSR1);
	} else if (strcmp(way, "in_gate") == 0) {
		gate_enter(&(struct gate){0});
		use(&store);
	} else if (strcmp(way, "store_unlocked") == 0) {
		static struct store unlocked;
		store_find_window(&unlocked, 1);
	}
}

/** The status of a test that acts in this way, and then claims success. */
static int
status_of(const char *way)
{
	char command[1024];
	snprintf(command, sizeof(command),
		 "'%s/run.sh' '%s' %s sh -c '/proc/%d/exe %s; true' 2>&1",
		 TESTS_DIR, LJPROF_ASSERTIONS, way, getpid(), way);
	return WEXITSTATUS(system(command)); /* NOLINT(cert-env33-c) */
}

static void
allows_the_right_order(void **state)
{
	(void)state;
	assert_int_equal(status_of("rightly"), 0);
}

static void
fails_a_test_that_overlooks_a_breach(void **state)
{
	(void)state;
	const char *ways[] = {"backwards",         "job_under_lock",
			      "early_lock_in_job", "disk_under_brief_lock",
			      "disk_needs_lock",   "in_handler",
			      "in_gate",           "store_unlocked"};
	for (size_t i = 0; i < lengthof(ways); i++)
		assert_int_equal(status_of(ways[i]), 1);
}

int
main(int count, char **arguments)
{
	if (count == 2) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){0});
		act(arguments[1]);
		_exit(0);
	}
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(allows_the_right_order),
		cmocka_unit_test(fails_a_test_that_overlooks_a_breach),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
