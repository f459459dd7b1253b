/* Takes a sample at each tick. Signal-safe, but for sigprof_claim(). */
#include "reading/capture/sigprof.h"

#include <errno.h>

#include "base/clock.h"
#include "reading/capture/stack.h"
#include "reading/capture/walker.h"
#include "reading/signal/chain.h"

/** After a long walk, the application runs this many times as long. */
enum { REST_FACTOR = 4 };

static struct cpu_capture *_Atomic captures;

static void
take_sample(struct cpu_capture *capture, const siginfo_t *info,
	    const ucontext_t *context)
{
	int64_t weight = WEIGHT_ONCE, now = clock_ns(CLOCK_MONOTONIC);
	struct registers registers;
	registers_from_context(&registers, &context->uc_mcontext);
	if (info->si_code == SI_TIMER || info->si_code == POLL_IN) {
		struct tick tick = {registers_pc(&registers), now,
				    arch_leaves_kernel(&context->uc_mcontext)};
		weight = pacer_tick(&capture->pacer, &capture->account, info,
				    tick);
		capture->postponed_ns += weight;
		if (weight == 0 ||
		    capture->postponed_ns < capture->interval_ns ||
		    now < capture->rest_until_ns)
			return;
		weight = capture->postponed_ns -
			 capture->postponed_ns % capture->interval_ns;
		capture->postponed_ns -= weight;
	}
	struct walker *walker = capture->walker;
	struct recorder *recorder = capture->recorder;
	walker_run(walker, signal_chain_peek_mode(context), registers);
	stack_fold_heap_sampler(&walker->stack, &walker->vm);
	if (capture->wants_frames)
		recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	sample_labels_read(&recorder->labels, walker, 0);
	recorder_send(recorder, walker->stack.facts, now, weight);
	recorder_clear(recorder);
	/* Ticks must not come faster than they are handled. */
	if (walker->stack.facts.is_truncated ||
	    walker->vm.mode == PEEK_BY_SYSCALL ||
	    walker->stack.count > STACK_DEPTH_MAX / 4)
		capture->rest_until_ns = now + (clock_ns(CLOCK_MONOTONIC) -
						now) * (1 + REST_FACTOR);
}

static void
on_sigprof(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	int saved_errno = errno;
	pthread_t self = pthread_self();
	for (struct cpu_capture *at = captures; at != NULL; at = at->next) {
		/* Twice: threads must not contend for each other's gates. */
		if (at->thread != self)
			continue;
		if (gate_enter(&at->gate) && at->thread == self)
			take_sample(at, info, context);
		gate_leave(&at->gate);
	}
	errno = saved_errno;
}

static bool
is_rival(const struct sigaction *action)
{
	return action->sa_sigaction != on_sigprof &&
	       action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

int
sigprof_claim(struct error *error)
{
	/* Never restored: a tick that is still pending would kill the host. */
	struct sigaction ours = {.sa_sigaction = on_sigprof,
				 .sa_flags =
					 SA_SIGINFO | SA_RESTART | SA_ONSTACK};
	/* A host's handler must not run inside ours, nor jump out of it. */
	sigfillset(&ours.sa_mask);
	sigdelset(&ours.sa_mask, SIGSEGV);
	sigdelset(&ours.sa_mask, SIGBUS);
	struct sigaction found;
	if (sigaction(SIGPROF, NULL, &found) != 0)
		return error_from_errno(error, "cannot catch SIGPROF");
	if (!is_rival(&found)) {
		if (sigaction(SIGPROF, &ours, &found) != 0)
			return error_from_errno(error, "cannot catch SIGPROF");
		if (!is_rival(&found))
			return 0;
		/* It has come in between. */
		sigaction(SIGPROF, &found, NULL);
	}
	return error_set(error, EBUSY,
			 "another profiler, such as jit.p, misc.sysprof or a "
			 "second copy of ljprof, is using SIGPROF; stop it "
			 "first");
}

bool
sigprof_is_ours(void)
{
	struct sigaction action;
	return sigaction(SIGPROF, NULL, &action) == 0 &&
	       action.sa_sigaction == on_sigprof;
}

void
sigprof_open(struct cpu_capture *capture)
{
	if (!capture->is_listed) {
		capture->is_listed = true;
		capture->next = captures;
		captures = capture;
	}
	capture->gate.is_open = true;
}

void
sigprof_settle(struct cpu_capture *capture)
{
	int64_t owed_ns = clock_ns(capture->account.id) -
			  capture->account.charged_ns + capture->postponed_ns;
	capture->postponed_ns = 0;
	if (owed_ns > 0)
		capture->recorder->channel.unsampled_ns += owed_ns;
}

void
sigprof_after_fork(void)
{
	captures = NULL;
}
