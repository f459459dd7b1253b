/* What depends most on the C library and needs no VM. ./dev musl runs it. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/fork.h"
#include "reading/unwind/cfi.h"
#include "reading/unwind/object.h"
#include "session/sampler/target.h"
#include "session/symbols/libdw.h"

#define CHECK(condition)                                                       \
	((condition) ? (void)0                                                 \
		     : (fputs("failed: " #condition "\n", stderr), exit(1)))

static _Atomic pid_t signalled_thread;

static void
on_tick(int signo)
{
	(void)signo;
	signalled_thread = gettid();
}

static void *
test_timer_reaches_its_thread(void *unused)
{
	struct target target = {.thread_id = gettid()};
	timer_t timer;
	CHECK(pthread_getcpuclockid(pthread_self(), &target.cpu_clock) == 0);
	sigaction(SIGPROF, &(struct sigaction){.sa_handler = on_tick}, NULL);
	CHECK(target_create_timer(&target, SIGPROF, NULL, &timer) == 0);
	CHECK(timer_settime(timer, 0,
			    &(struct itimerspec){.it_value.tv_nsec = 1},
			    NULL) == 0);
	while (signalled_thread == 0)
		continue;
	CHECK(signalled_thread == gettid());
	return unused;
}

static void
test_fork_lock_nests_in_a_child(void)
{
	fork_prepare();
	pid_t child = fork();
	if (child == 0)
		fork_reset();
	else
		fork_release();
	fork_hold();
	fork_hold();
	fork_release();
	fork_release();
	if (child == 0)
		_exit(0);
	int status;
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void
test_unwind_rules_are_found(void)
{
	uintptr_t pc = (uintptr_t)on_tick;
	struct object object = {0};
	do
		CHECK(object_next(&object, PEEK_BY_SYSCALL));
	while (pc < object.code_start || pc >= object.code_end);
	struct cfi_rule rule;
	struct cfi_function code = {0};
	cfi_find(PEEK_BY_SYSCALL, object.frame_index, pc, &rule, &code);
	CHECK(code.start == pc);
}

/** Debian's libdw is for glibc, and so is not on musl's path. */
static void
test_missing_library_is_named(void)
{
	struct error error;
	CHECK(libdw_load(&error) != 0 && error.code == ELIBACC);
	CHECK(strstr(error.message, "libdw.so.1") != NULL);
}

int
main(void)
{
	alarm(30);
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, test_timer_reaches_its_thread,
			     NULL) == 0);
	pthread_join(thread, NULL);
	test_fork_lock_nests_in_a_child();
	test_unwind_rules_are_found();
	test_missing_library_is_named();
	return 0;
}
