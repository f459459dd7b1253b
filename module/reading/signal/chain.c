/* Shares signals with the host. The dispatchers run as signal handlers. */
#include "reading/signal/chain.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/lock.h"

/*
 * A host handler that displaces ours may go on to call it. If we then step in
 * front again with the same function, the two call each other forever. So each
 * handler that we displace gets a dispatcher of its own.
 */
enum { DISPATCHER_COUNT = 4 };

/** A crash report and the saving of a profile may want the same signal. */
enum { OBSERVER_COUNT = 2 };

struct chain {
	signal_observer *_Atomic observers[OBSERVER_COUNT];
	int used;
	struct sigaction displaced[DISPATCHER_COUNT];
};

static struct chain chains[NSIG];
static struct lock join_lock = LOCK_INITIALIZER(LOCK_SIGNAL_CHAIN);

static bool
is_fault(int signo, const siginfo_t *info)
{
	return info->si_code > 0 && (signo == SIGSEGV || signo == SIGBUS ||
				     signo == SIGILL || signo == SIGFPE);
}

static void
restore_default(int signo)
{
	struct sigaction action = {.sa_handler = SIG_DFL};
	sigaction(signo, &action, NULL);
}

static void
act_by_default(int signo, siginfo_t *info)
{
	if (signo == SIGURG || signo == SIGCHLD || signo == SIGWINCH ||
	    signo == SIGCONT)
		return;
	restore_default(signo);
	/* A fault comes again by itself, and the core then shows its place. */
	if (!is_fault(signo, info))
		syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), signo);
}

/** Does what the kernel would have done without us. */
static void
forward(const struct sigaction *host, int signo, siginfo_t *info,
	ucontext_t *context)
{
	if (host->sa_handler == SIG_IGN && !is_fault(signo, info))
		return;
	if (host->sa_handler == SIG_DFL || host->sa_handler == SIG_IGN) {
		act_by_default(signo, info);
		return;
	}
	sigset_t mask = host->sa_mask;
	for (int other = 1; other < NSIG; other++) {
		if (sigismember(&context->uc_sigmask, other) == 1)
			sigaddset(&mask, other);
	}
	if ((host->sa_flags & SA_NODEFER) == 0)
		sigaddset(&mask, signo);
	if ((host->sa_flags & SA_RESETHAND) != 0)
		restore_default(signo);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if ((host->sa_flags & SA_SIGINFO) != 0)
		host->sa_sigaction(signo, info, context);
	else
		host->sa_handler(signo);
}

static void
dispatch(int index, int signo, siginfo_t *info, ucontext_t *context)
{
	if (is_fault(signo, info) && arch_recover(context)) {
		peek_forget((uintptr_t)info->si_addr);
		return;
	}
	int saved_errno = errno;
	bool is_passed_on =
		info->si_code == SI_QUEUE && info->si_value.sival_ptr == chains;
	bool is_ours = false;
	lock_note(LOCK_NONE_ALLOWED, 1);
	for (int i = 0; i < OBSERVER_COUNT && !is_passed_on; i++) {
		signal_observer *observer = chains[signo].observers[i];
		is_ours |= observer != NULL && observer(signo, info, context);
	}
	lock_note(LOCK_NONE_ALLOWED, -1);
	errno = saved_errno;
	if (!is_ours)
		forward(&chains[signo].displaced[index], signo, info, context);
}

#define DISPATCHER(index)                                                      \
	static void dispatch_##index(int signo, siginfo_t *info,               \
				     void *context)                            \
	{                                                                      \
		dispatch(index, signo, info, context);                         \
	}

DISPATCHER(0)
DISPATCHER(1)
DISPATCHER(2)
DISPATCHER(3)

static void (*const dispatchers[DISPATCHER_COUNT])(int, siginfo_t *, void *) = {
	dispatch_0, dispatch_1, dispatch_2, dispatch_3};

static bool
is_dispatcher(const struct sigaction *action)
{
	for (int i = 0; i < DISPATCHER_COUNT; i++) {
		/* signal() may have put ours back without its flags. */
		if (action->sa_sigaction == dispatchers[i])
			return (action->sa_flags & SA_SIGINFO) != 0;
	}
	return false;
}

/** The dispatcher that leads to this handler, or -1 if none is left. */
static int
choose_dispatcher(struct chain *chain, const struct sigaction *host)
{
	int index = 0;
	while (index < chain->used &&
	       chain->displaced[index].sa_handler != host->sa_handler &&
	       dispatchers[index] != host->sa_sigaction)
		index++;
	if (index == DISPATCHER_COUNT)
		return -1;
	if (dispatchers[index] != host->sa_sigaction)
		chain->displaced[index] = *host;
	chain->used += index == chain->used;
	return index;
}

static struct sigaction
dispatcher_action(int index, int signo, const struct sigaction *host)
{
	struct sigaction ours = {.sa_sigaction = dispatchers[index],
				 .sa_flags = SA_SIGINFO | SA_ONSTACK};
	/* We send SIGURG ourselves, and that must not fail the host's calls. */
	bool follows_host = signo != SIGURG && host->sa_handler != SIG_DFL &&
			    host->sa_handler != SIG_IGN;
	ours.sa_flags |=
		follows_host ? host->sa_flags & SA_RESTART : SA_RESTART;
	sigfillset(&ours.sa_mask);
	/* An observer peeks, so it must be able to fault. */
	sigdelset(&ours.sa_mask, SIGSEGV);
	sigdelset(&ours.sa_mask, SIGBUS);
	if (signo == SIGSEGV || signo == SIGBUS)
		ours.sa_flags |= SA_NODEFER;
	return ours;
}

static int
chain_install(int signo, struct error *error)
{
	struct sigaction host;
	if (sigaction(signo, NULL, &host) != 0)
		return error_from_errno(error, "cannot catch signal %d", signo);
	if (is_dispatcher(&host))
		return 0;
	/* What we displace tells whether the host has come in between. */
	sighandler_t expected = host.sa_handler;
	for (int index;
	     (index = choose_dispatcher(&chains[signo], &host)) >= 0;) {
		struct sigaction ours = dispatcher_action(index, signo, &host);
		if (sigaction(signo, &ours, &host) != 0)
			return error_from_errno(error, "cannot catch signal %d",
						signo);
		if (host.sa_handler == expected)
			return 0;
		expected = ours.sa_handler;
	}
	if (host.sa_handler != expected)
		sigaction(signo, &host, NULL);
	return error_set(error, EBUSY,
			 "the host keeps replacing the handler of signal %d",
			 signo);
}

static int
add_observer(int signo, signal_observer *observer, struct error *error)
{
	for (int i = 0; i < OBSERVER_COUNT; i++) {
		if (chains[signo].observers[i] == NULL)
			chains[signo].observers[i] = observer;
		if (chains[signo].observers[i] == observer)
			return 0;
	}
	return error_set(error, EBUSY, "signal %d has too many uses", signo);
}

int
signal_chain_join(int signo, signal_observer *observer, struct error *error)
{
	lock_take(&join_lock);
	int status = chain_install(signo, error);
	if (status == 0 && observer != NULL)
		status = add_observer(signo, observer, error);
	lock_release(&join_lock);
	return status;
}

int
signal_send(pid_t thread, int signo, void *value)
{
	siginfo_t info = {.si_signo = signo, .si_code = SI_QUEUE};
	info.si_pid = getpid();
	info.si_value.sival_ptr = value;
	return (int)syscall(SYS_rt_tgsigqueueinfo, info.si_pid, thread, signo,
			    &info);
}

int
signal_chain_pass_on(pid_t thread, int signo)
{
	return signal_send(thread, signo, chains);
}

bool
signal_chain_is_default(int signo)
{
	struct sigaction action;
	if (sigaction(signo, NULL, &action) != 0)
		return false;
	for (int i = 0; i < DISPATCHER_COUNT; i++) {
		if (action.sa_sigaction == dispatchers[i])
			return chains[signo].displaced[i].sa_handler == SIG_DFL;
	}
	return action.sa_handler == SIG_DFL;
}

void
signal_chain_refresh(void)
{
	/* Without the dispatcher, peeks are slower and as safe. */
	struct error ignored;
	for (int signo = 1; signo < NSIG; signo++) {
		if (signo == SIGSEGV || signo == SIGBUS ||
		    chains[signo].observers[0] != NULL)
			signal_chain_join(signo, NULL, &ignored);
	}
}

static bool
reaches_dispatcher(int signo, const sigset_t *blocked)
{
	struct sigaction current;
	return sigismember(blocked, signo) == 0 &&
	       sigaction(signo, NULL, &current) == 0 && is_dispatcher(&current);
}

static enum peek_mode
peek_mode_under(const sigset_t *blocked)
{
	if (ARCH_READS_STACKS && reaches_dispatcher(SIGSEGV, blocked) &&
	    reaches_dispatcher(SIGBUS, blocked))
		return PEEK_BY_LOAD;
	return PEEK_BY_SYSCALL;
}

enum peek_mode
signal_chain_peek_mode(const ucontext_t *context)
{
	return context->uc_stack.ss_size >= SIGNAL_STACK_NESTING_MIN
		       ? peek_mode_under(&context->uc_sigmask)
		       : PEEK_BY_SYSCALL;
}

enum peek_mode
signal_chain_peek_mode_here(void)
{
	sigset_t blocked;
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	return peek_mode_under(&blocked);
}

void
signal_chain_after_fork(void)
{
	lock_create(&join_lock, LOCK_SIGNAL_CHAIN);
}
