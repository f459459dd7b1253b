/*
 * Shares a signal with the host. One dispatcher serves the recovery of peeks,
 * then our observers, then whichever handler the host had installed.
 */
#pragma once

#include "base/error.h"
#include "reading/signal/peek.h"

/** Runs in the handler. Returns true if the signal was not the host's. */
typedef bool
signal_observer(int signo, siginfo_t *info, ucontext_t *context);

/**
 * Puts the dispatcher in front of the host's handler, unless it is there.
 * Adds the observer, unless it is NULL. Any thread.
 */
int
signal_chain_join(int signo, signal_observer *observer, struct error *error);

/** Queues a signal with this value for a thread of ours. Sets errno. */
int
signal_send(pid_t thread, int signo, void *value);

/** Sends a signal that an observer has held back: no observer sees it again. */
int
signal_chain_pass_on(pid_t thread, int signo);

/** Whether the host leaves the signal to its default action. */
bool
signal_chain_is_default(int signo);

/** Joins SIGSEGV, SIGBUS and what was joined before. Any thread. */
void
signal_chain_refresh(void);

/**
 * How a handler may read memory right now: by loads only if a fault would
 * reach the dispatcher. Signal-safe.
 */
enum peek_mode
signal_chain_peek_mode(const ucontext_t *context);

/** The same outside a handler, on a thread that has its alternate stack. */
enum peek_mode
signal_chain_peek_mode_here(void);

void
signal_chain_after_fork(void);

/** Room for a handler and for a fault inside it, with the largest CPU state. */
enum { SIGNAL_STACK_NESTING_MIN = 32 << 10 };

/** Sees to a large enough alternate stack: a fiber's own may be nearly full. */
int
signal_stack_ensure(struct error *error);

/** Unblocks our signals on this thread. Returns those that the host blocked. */
unsigned
signal_mask_open(void);

/** Blocks those again. */
void
signal_mask_restore(unsigned blocked);
