/* What we share with the host: its signals, its locale and its locked memory.
 */
#include "seeded.h"

#include <locale.h>
#include <string.h>
#include <sys/mman.h>

#include "base/os/thread.h"
#include "reading/capture/sigprof.h"
#include "reading/labels/coroutine_labels.h"
#include "reading/signal/chain.h"

int
__real_sigaction(int signo, const struct sigaction *action,
		 struct sigaction *old);

int
__wrap_sigaction(int signo, const struct sigaction *action,
		 struct sigaction *old);

static bool is_host_due;
static volatile sig_atomic_t handled, observed;

static void
host_handler(int signo)
{
	(void)signo;
	handled++;
}

static const struct sigaction host_action = {.sa_handler = host_handler};

/** Has the host install its handler just before we install ours. */
int
__wrap_sigaction(int signo, const struct sigaction *action,
		 struct sigaction *old)
{
	if (action != NULL && is_host_due) {
		is_host_due = false;
		__real_sigaction(signo, &host_action, NULL);
	}
	return __real_sigaction(signo, action, old);
}

static bool
observe(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)signo, (void)info, (void)context;
	observed++;
	return false;
}

static void
keeps_a_handler_that_comes_in_between(void **state)
{
	(void)state;
	struct error error;
	is_host_due = true;
	assert_int_equal(signal_chain_join(SIGWINCH, observe, &error), 0);
	raise(SIGWINCH);
	assert_int_equal(observed, 1);
	assert_int_equal(handled, 1);

	is_host_due = true;
	assert_int_equal(sigprof_claim(&error), -1);
	assert_int_equal(error.code, EBUSY);
	raise(SIGPROF);
	assert_int_equal(handled, 2);
}

static void
loads_only_while_both_faults_reach_us(void **state)
{
	(void)state;
	static const int faults[] = {SIGSEGV, SIGBUS};
	for (int i = 0; i < 2; i++) {
		signal_chain_refresh();
		assert_int_equal(signal_chain_peek_mode_here(),
				 ARCH_READS_STACKS ? PEEK_BY_LOAD
						   : PEEK_BY_SYSCALL);
		sigaction(faults[i], &host_action, NULL);
		assert_int_equal(signal_chain_peek_mode_here(),
				 PEEK_BY_SYSCALL);
	}
}

static void
fail_on_fault(int signo)
{
	_exit(signo);
}

static void
wrong_pointers_miss_a_handler_that_comes_in_mid_walk(void **state)
{
	(void)state;
	const size_t page = 4096;
	char *pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	     text[16];
	uintptr_t freed = (uintptr_t)pages, hole = freed + 2 * page;
	memset(pages, 1, 2 * page);
	mprotect(pages + 2 * page, page, PROT_NONE);
	signal_chain_refresh();
	enum peek_mode mode = signal_chain_peek_mode_here();
	assert_int_equal(peek8(mode, freed), 1);
	mprotect(pages, page, PROT_NONE);
	assert_int_equal(peek8(mode, freed), 0);

	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = fail_on_fault},
		  NULL);
	assert_int_equal(peek16(mode, hole - 2), 0x101);
	assert_int_equal(peek16(mode, hole - 1), 0);
	assert_int_equal(peek64(mode, hole), 0);
	assert_int_equal(peek64(mode, freed), 0);
	assert_false(peek_bytes(mode, text, hole - 1, sizeof(text)));
	assert_int_equal(peek_string(mode, text, hole, sizeof(text)), 0);
	munmap(pages, 3 * page);
}

static void *
note_locale(void *answer)
{
	*(_Atomic uint32_t *)answer = 1 + (uselocale(NULL) != LC_GLOBAL_LOCALE);
	futex_wake(answer);
	return NULL;
}

static void
threads_leave_the_locale_of_the_host(void **state)
{
	(void)state;
	static _Atomic uint32_t answer;
	struct error error;
	assert_int_equal(
		thread_start("test", note_locale, (void *)&answer, &error), 0);
	futex_wait_while(&answer, 0, DEADLINE_NEVER);
	assert_int_equal(answer, 2);
}

static void
clears_labels_in_locked_memory(void **state)
{
	(void)state;
	/* Address 0 is never read, so no VM is needed. */
	const struct vm vm = {.global = 2};
	struct label_table *table = label_table_open(&vm, 0, 0);
	assert_non_null(table);
	table->coroutines[0].coroutine = 1;
	assert_int_equal(syscall(SYS_mlock, table, 1), 0);
	label_table_close(vm.global);
	assert_int_equal(table->coroutines[0].coroutine, 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(keeps_a_handler_that_comes_in_between),
		cmocka_unit_test(loads_only_while_both_faults_reach_us),
		cmocka_unit_test(
			wrong_pointers_miss_a_handler_that_comes_in_mid_walk),
		cmocka_unit_test(threads_leave_the_locale_of_the_host),
		cmocka_unit_test(clears_labels_in_locked_memory),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
