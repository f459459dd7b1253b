/* Reports a failed assertion. Any context, since it ends the process. */
#include "base/assertion.h"

#ifdef LJPROF_ASSERTIONS
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void
assertion_fail(const char *where, const char *what)
{
	/* tests/run.sh sets it, but a host may clear its environment. */
	const char *test = getenv("LJPROF_TEST");
	dprintf(open(LJPROF_ASSERTIONS, O_WRONLY | O_APPEND), "%s: %s: %s\n",
		test != NULL ? test : "any", where, what);
	dprintf(STDERR_FILENO, "ljprof: %s: failed: %s\n", where, what);
	/* A crash report would take locks. */
	signal(SIGABRT, SIG_DFL);
	abort();
}
#endif
