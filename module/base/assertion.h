/*
 * Checks of our own rules. Only the builds that the tests use have them: a
 * release never aborts its host.
 */
#pragma once

#ifdef LJPROF_ASSERTIONS
#define ASSERT(condition)                                                      \
	((condition) ? (void)0 : assertion_fail(__func__, #condition))
#else
#define ASSERT(condition) ((void)sizeof(!(condition)))
#endif

/** Also tells the file LJPROF_ASSERTIONS, for a host whose end nobody sees. */
_Noreturn void
assertion_fail(const char *where, const char *what);
