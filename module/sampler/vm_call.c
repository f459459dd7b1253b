/* Errands for the VM's thread: asked for on any thread, run on that one. */
#include "sampler/vm_call.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "os/descriptors.h"
#include "os/thread.h"
#include "signal/chain.h"

enum phase { IDLE, ASKED, RUNNING };

/** The asker may withdraw an errand only while it is ASKED. */
struct errand {
	pthread_mutex_t lock;
	_Atomic enum phase phase;
	signal_callback *in_signal;
	lua_callback *in_lua;
	void *argument;
};

static struct errand by_signal = {.lock = PTHREAD_MUTEX_INITIALIZER};
static struct errand by_hook = {.lock = PTHREAD_MUTEX_INITIALIZER};
static lua_callback *_Atomic eventual;
static _Atomic pid_t addressee;
static _Atomic int event_fd = -1;

/** The hook that ours displaces. The VM's thread only. */
static struct {
	lua_Hook function;
	int mask, count;
} saved_hook;

static bool
vm_call_move(struct errand *errand, enum phase from, enum phase to)
{
	return atomic_compare_exchange_strong(&errand->phase, &from, to);
}

static int
vm_call_wait(struct errand *errand, int64_t timeout_ns, const char *failure,
	     struct error *error)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	while (errand->phase != IDLE) {
		if (clock_ns(CLOCK_MONOTONIC) > deadline &&
		    vm_call_move(errand, ASKED, IDLE))
			return error_set(error, ETIMEDOUT, "%s", failure);
		thread_sleep(NS_PER_MS / 10);
	}
	return 0;
}

static bool
on_call_signal(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)signo;
	if ((info->si_code != SI_QUEUE && info->si_code != SI_TIMER) ||
	    info->si_value.sival_ptr != &by_signal)
		return false;
	/* Even a late one is ours: Tarantool 3 would cut a request short. */
	if (syscall(SYS_gettid) != addressee ||
	    !vm_call_move(&by_signal, ASKED, RUNNING))
		return true;
	by_signal.in_signal(context, by_signal.argument);
	by_signal.phase = IDLE;
	return true;
}

/** Sends the signal by the timer, or at once if that is NULL. */
static int
send_errand(const struct target *target, const timer_t *timer,
	    signal_callback *run, void *argument, struct error *error)
{
	if (signal_chain_join(SIGURG, on_call_signal, error) != 0)
		return -1;
	pthread_mutex_lock(&by_signal.lock);
	by_signal.in_signal = run;
	by_signal.argument = argument;
	addressee = target->thread_id;
	by_signal.phase = ASKED;
	if (timer != NULL)
		timer_settime(*timer, 0,
			      &(struct itimerspec){.it_value.tv_nsec = 1},
			      NULL);
	else
		syscall(SYS_rt_tgsigqueueinfo, getpid(), target->thread_id,
			SIGURG,
			&(siginfo_t){.si_signo = SIGURG,
				     .si_code = SI_QUEUE,
				     .si_value.sival_ptr = &by_signal});
	int status = vm_call_wait(
		&by_signal,
		timer != NULL ? kernel_tick_ns() * 2 : VM_CALL_TIMEOUT_NS,
		"the VM's thread took no signal in time", error);
	pthread_mutex_unlock(&by_signal.lock);
	return status;
}

int
vm_call_in_signal(const struct target *target, signal_callback *run,
		  void *argument, struct error *error)
{
	return send_errand(target, NULL, run, argument, error);
}

bool
vm_call_on_tick(const struct target *target, signal_callback *run,
		void *argument)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = SIGURG,
				 .sigev_value.sival_ptr = &by_signal};
	event._sigev_un._tid = target->thread_id;
	timer_t timer;
	if (timer_create(target->cpu_clock, &event, &timer) != 0) {
		thread_sleep(kernel_tick_ns());
		return false;
	}
	struct error ignored;
	int status = send_errand(target, &timer, run, argument, &ignored);
	timer_delete(timer);
	return status == 0;
}

struct lua_call {
	lua_callback *run;
	void *argument;
};

static int
call_unprotected(lua_State *L)
{
	const struct lua_call *call = lua_touserdata(L, 1);
	call->run(L, call->argument);
	return 0;
}

static void
call_protected(lua_State *L, lua_callback *run, void *argument)
{
	struct lua_call call = {run, argument};
	if (run != NULL && lua_cpcall(L, call_unprotected, &call) != 0)
		lua_pop(L, 1);
}

static void
on_hook(lua_State *L, lua_Debug *event)
{
	(void)event;
	vm_call_serve(L);
}

void
vm_call_serve(lua_State *L)
{
	if (lua_gethook(L) == on_hook)
		lua_sethook(L, saved_hook.function, saved_hook.mask,
			    saved_hook.count);
	eventfd_t count;
	if (event_fd >= 0)
		eventfd_read(event_fd, &count);
	call_protected(L, atomic_exchange(&eventual, NULL), NULL);
	if (!vm_call_move(&by_hook, ASKED, RUNNING))
		return;
	call_protected(L, by_hook.in_lua, by_hook.argument);
	by_hook.phase = IDLE;
}

/** lua_sethook() is the one part of Lua's API that is made for handlers. */
static void
set_hook(const ucontext_t *context, void *state)
{
	(void)context;
	lua_State *L = state;
	if (lua_gethook(L) == on_hook)
		return;
	saved_hook.function = lua_gethook(L);
	saved_hook.mask = lua_gethookmask(L);
	saved_hook.count = lua_gethookcount(L);
	lua_sethook(L, on_hook, LUA_MASKCOUNT, 1);
}

static void
call_vm(const struct target *target)
{
	if (event_fd >= 0)
		eventfd_write(event_fd, 1);
	/* If this fails, so does the wait for the errand. */
	struct error ignored;
	vm_call_in_signal(target, set_hook, target->state, &ignored);
}

int
vm_call_in_lua(const struct target *target, lua_callback *run, void *argument,
	       struct error *error)
{
	if (target_is_this_thread(target)) {
		vm_call_serve(target->state);
		call_protected(target->state, run, argument);
		return 0;
	}
	pthread_mutex_lock(&by_hook.lock);
	by_hook.in_lua = run;
	by_hook.argument = argument;
	by_hook.phase = ASKED;
	call_vm(target);
	int status = vm_call_wait(&by_hook, VM_CALL_TIMEOUT_NS,
				  "this needs the VM, which interpreted no Lua "
				  "code within a second: "
				  "it is idle, blocked or in a compiled loop",
				  error);
	pthread_mutex_unlock(&by_hook.lock);
	return status;
}

void
vm_call_defer(lua_callback *run)
{
	eventual = run;
}

void
vm_call_eventually(const struct target *target, lua_callback *run)
{
	vm_call_defer(run);
	if (target_is_this_thread(target))
		vm_call_serve(target->state);
	else
		call_vm(target);
}

int
vm_call_descriptor(void)
{
	fork_hold();
	if (event_fd < 0)
		event_fd = descriptor_track(
			eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	fork_release();
	return event_fd;
}

static void
vm_call_after_fork(void)
{
	by_signal.phase = by_hook.phase = IDLE;
	pthread_mutex_init(&by_signal.lock, NULL);
	pthread_mutex_init(&by_hook.lock, NULL);
	event_fd = -1;
}

__attribute__((constructor)) static void
vm_call_on_load(void)
{
	pthread_atfork(NULL, NULL, vm_call_after_fork);
}
