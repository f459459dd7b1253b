/* Changes the calling thread's mask of signals. Signal-safe. */
#include "reading/signal/chain.h"

#include <signal.h>
#include <stddef.h>

#include "base/util.h"

static const int ours[] = {SIGPROF, SIGURG, SIGSEGV, SIGBUS};

static sigset_t
change(int how, unsigned chosen)
{
	sigset_t set, before;
	sigemptyset(&set);
	for (size_t i = 0; i < lengthof(ours); i++) {
		if ((chosen & 1U << i) != 0)
			sigaddset(&set, ours[i]);
	}
	pthread_sigmask(how, &set, &before);
	return before;
}

unsigned
signal_mask_open(void)
{
	sigset_t before = change(SIG_UNBLOCK, ~0U);
	unsigned blocked = 0;
	for (size_t i = 0; i < lengthof(ours); i++)
		blocked |= sigismember(&before, ours[i]) == 1 ? 1U << i : 0;
	return blocked;
}

void
signal_mask_restore(unsigned blocked)
{
	if (blocked != 0)
		change(SIG_BLOCK, blocked);
}
