/* Installs alternate signal stacks. Runs on the thread that gets one. */
#include "reading/signal/chain.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

/* The host's crash handler runs here too. Untouched pages cost nothing. */
enum { STACK_SIZE = 1 << 20, GUARD_BYTES = 64 << 10 };

static pthread_key_t mapping_key;
/** Why there is no key, or 0. */
static int key_failure;

static void
signal_stack_release(void *mapping)
{
	stack_t current, none = {.ss_flags = SS_DISABLE};
	if (sigaltstack(NULL, &current) == 0 &&
	    current.ss_sp == (char *)mapping + GUARD_BYTES)
		sigaltstack(&none, NULL);
	munmap(mapping, GUARD_BYTES + STACK_SIZE);
}

int
signal_stack_ensure(struct error *error)
{
	stack_t stack;
	if (sigaltstack(NULL, &stack) == 0 &&
	    stack.ss_size >= SIGNAL_STACK_NESTING_MIN)
		return 0;
	errno = key_failure;
	if (key_failure != 0)
		return error_from_errno(error, "cannot create a thread key");
	char *mapping = pthread_getspecific(mapping_key);
	if (mapping == NULL) {
		mapping = mmap(NULL, GUARD_BYTES + STACK_SIZE,
			       PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
		if (mapping == MAP_FAILED)
			return error_out_of_memory(error);
		if (mprotect(mapping, GUARD_BYTES, PROT_NONE) != 0 ||
		    pthread_setspecific(mapping_key, mapping) != 0) {
			munmap(mapping, GUARD_BYTES + STACK_SIZE);
			return error_out_of_memory(error);
		}
	}
	stack = (stack_t){.ss_sp = mapping + GUARD_BYTES,
			  .ss_size = STACK_SIZE};
	if (sigaltstack(&stack, NULL) != 0)
		return error_from_errno(error, "cannot install a signal stack");
	return 0;
}

__attribute__((constructor)) static void
signal_stack_on_load(void)
{
	key_failure = pthread_key_create(&mapping_key, signal_stack_release);
}
