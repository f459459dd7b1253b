/* Waits for a word to change, also between processes. Signal-safe. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/lock.h"

/** Sleeps while the word is `value`. Returns false if the deadline ends it. */
static inline bool
futex_wait_while(_Atomic uint32_t *word, uint32_t value, int64_t deadline)
{
	if (deadline == DEADLINE_NEVER)
		lock_check_order(WAIT_FOR_DISK);
	struct timespec until = timespec_from_ns(deadline);
	while (*word == value) {
		if (syscall(SYS_futex, word, FUTEX_WAIT_BITSET, value, &until,
			    NULL, FUTEX_BITSET_MATCH_ANY) != 0 &&
		    errno != EINTR && errno != EAGAIN)
			return false;
	}
	return true;
}

/** Call it after changing the word. */
static inline void
futex_wake(_Atomic uint32_t *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

/** A waiter may free the word as soon as it has changed; that does no harm. */
static inline void
futex_set(_Atomic uint32_t *word, uint32_t value)
{
	*word = value;
	futex_wake(word);
}
