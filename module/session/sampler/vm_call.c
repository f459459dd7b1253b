/* Calls that any thread asks for, and the VM's thread runs. */
#include "session/sampler/vm_call.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/futex.h"
#include "base/os/lock.h"
#include "reading/hosts/host.h"
#include "reading/signal/chain.h"
#include "session/sampler/thread_status.h"

/** The caller may withdraw a call only while it is ASKED. */
enum { IDLE, ASKED, RUNNING };

struct mailbox {
	_Atomic uint32_t phase;
	signal_callback *in_signal;
	lua_callback *in_lua;
	void *argument;
};

/** Lets one caller at a time use the mailboxes. */
static struct lock lock = LOCK_INITIALIZER(LOCK_VM_CALL);
static struct mailbox by_signal, by_hook;
/** Every call that has ever been deferred. */
static struct deferred_call *_Atomic deferred;
static lua_State *_Atomic attached_vm;
static _Atomic pid_t addressee;
static _Atomic int event_fd = -1;

/** A wish for our hook. Nobody waits for it, so it needs no lock. */
static struct {
	lua_State *_Atomic vm;
	/** 0 once the hook is set. */
	_Atomic pid_t thread;
	/** Fires when that thread has run. Its id plus one, or 0. */
	_Atomic uintptr_t timer;
} reminder;

/** The hook that ours displaces. The VM's thread only. */
static struct {
	lua_Hook function;
	int mask, count;
} saved_hook;

static bool
mailbox_move(struct mailbox *mailbox, uint32_t from, uint32_t to)
{
	return atomic_compare_exchange_strong(&mailbox->phase, &from, to);
}

/** Returns false if the call has not begun in time, and so never will. */
static bool
mailbox_wait(struct mailbox *mailbox, int64_t timeout_ns)
{
	futex_wait_while(&mailbox->phase, ASKED, deadline_in(timeout_ns));
	if (mailbox_move(mailbox, ASKED, IDLE))
		return false;
	futex_wait_while(&mailbox->phase, RUNNING, DEADLINE_NEVER);
	return true;
}

static void
reminder_replace(uintptr_t timer)
{
	uintptr_t old = atomic_exchange(&reminder.timer, timer);
	if (old != 0)
		timer_delete((timer_t)(old - 1));
}

static void
on_hook(lua_State *L, lua_Debug *event)
{
	(void)event;
	vm_call_serve(L);
}

/** lua_sethook() is the one part of Lua's API that is made for handlers. */
static void
set_hook(lua_State *L)
{
	if (L != attached_vm || lua_gethook(L) == on_hook)
		return;
	saved_hook.function = lua_gethook(L);
	saved_hook.mask = lua_gethookmask(L);
	saved_hook.count = lua_gethookcount(L);
	lua_sethook(L, on_hook, LUA_MASKCOUNT, 1);
}

/** Signals that are pending together arrive as one, so each does all. */
static bool
on_call_signal(int signo, siginfo_t *info, ucontext_t *context)
{
	(void)signo;
	if ((info->si_code != SI_QUEUE && info->si_code != SI_TIMER) ||
	    info->si_value.sival_ptr != &by_signal)
		return false;
	pid_t self = (pid_t)syscall(SYS_gettid);
	if (atomic_compare_exchange_strong(&reminder.thread, &(pid_t){self}, 0))
		set_hook(reminder.vm);
	/* Even a late one is ours: Tarantool 3 would cut a request short. */
	if (self != addressee || !mailbox_move(&by_signal, ASKED, RUNNING))
		return true;
	by_signal.in_signal(context, by_signal.argument);
	futex_set(&by_signal.phase, IDLE);
	return true;
}

/** By the timer, or at once if that is NULL. Under the lock. */
static int
send_signal(const struct target *target, const timer_t *timer,
	    signal_callback *run, void *argument, struct error *error)
{
	if (signal_chain_join(SIGURG, on_call_signal, error) != 0)
		return -1;

	by_signal.in_signal = run;
	by_signal.argument = argument;
	addressee = target->thread_id;
	by_signal.phase = ASKED;
	int status =
		timer != NULL
			? timer_settime(
				  *timer, 0,
				  &(struct itimerspec){.it_value.tv_nsec = 1},
				  NULL)
			: signal_send(target->thread_id, SIGURG, &by_signal);
	if (status != 0 && mailbox_move(&by_signal, ASKED, IDLE))
		return error_from_errno(error, "cannot signal the VM's thread");
	if (mailbox_wait(&by_signal, timer != NULL ? kernel_tick_ns() * 2
						   : VM_CALL_TIMEOUT_NS))
		return 0;
	return error_set(error, ETIMEDOUT,
			 "the VM's thread took no signal in time");
}

int
vm_call_in_signal(const struct target *target, signal_callback *run,
		  void *argument, struct error *error)
{
	lock_take(&lock);
	int status = send_signal(target, NULL, run, argument, error);
	lock_release(&lock);
	return status;
}

int
vm_call_on_tick(const struct target *target, signal_callback *run,
		void *argument, struct error *error)
{
	timer_t timer;
	if (target_create_timer(target, SIGURG, &by_signal, &timer) != 0)
		return error_from_errno(error, "cannot create a CPU timer");
	lock_take(&lock);
	int status = send_signal(target, &timer, run, argument, error);
	lock_release(&lock);
	timer_delete(timer);
	return status;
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
	ASSERT(!lock_is_held(ON_OWN_THREAD));
	struct lua_call call = {run, argument};
	if (lua_cpcall(L, call_unprotected, &call) != 0)
		lua_pop(L, 1);
}

void
vm_call_serve(lua_State *L)
{
	if (lua_gethook(L) == on_hook)
		lua_sethook(L, saved_hook.function, saved_hook.mask,
			    saved_hook.count);
	reminder_replace(0);
	int fd = event_fd;
	if (fd >= 0 && descriptor_is_ours(fd))
		eventfd_read(fd, &(eventfd_t){0});
	for (struct deferred_call *at = deferred; at != NULL; at = at->next) {
		if (atomic_exchange(&at->is_wanted, false))
			call_protected(L, at->run, NULL);
	}
	if (!mailbox_move(&by_hook, ASKED, RUNNING))
		return;
	call_protected(L, by_hook.in_lua, by_hook.argument);
	futex_set(&by_hook.phase, IDLE);
}

/** The kernel restarts a read, and the loop of a known host expects EINTR. */
static bool
is_safe_to_wake(const struct target *target)
{
	enum { LOOKS = 5 };
	struct registers registers;
	long call;
	/* It may be awake only for a signal of the host's own. */
	for (int i = 0; i < LOOKS && reminder.thread != 0; i++) {
		if (thread_is_blocked(target->thread_id, &registers, &call))
			return call == SYS_read ||
			       (current_host != NULL && arch_call_polls(call));
		nanosleep(&(struct timespec){.tv_nsec = 2 * NS_PER_MS}, NULL);
	}
	return false;
}

static bool
remind_on_tick(const struct target *target)
{
	timer_t timer;
	if (target_create_timer(target, SIGURG, &by_signal, &timer) != 0)
		return false;
	int status = timer_settime(
		timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
	reminder_replace((uintptr_t)timer + 1);
	return status == 0;
}

/** Only what is urgent may cut a sleep short. If this fails, no call runs. */
static void
call_vm(const struct target *target, bool is_urgent)
{
	int fd = event_fd;
	if (descriptor_is_ours(fd))
		eventfd_write(fd, 1);
	struct error ignored;
	if (signal_chain_join(SIGURG, on_call_signal, &ignored) != 0)
		return;
	reminder.vm = target->state;
	reminder.thread = target->thread_id;
	if (is_urgent || !remind_on_tick(target) || is_safe_to_wake(target))
		signal_send(target->thread_id, SIGURG, &by_signal);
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
	lock_take(&lock);
	by_hook.in_lua = run;
	by_hook.argument = argument;
	by_hook.phase = ASKED;
	call_vm(target, true);
	bool has_run = mailbox_wait(&by_hook, VM_CALL_TIMEOUT_NS);
	lock_release(&lock);
	int fd = event_fd;
	if (!has_run && fd >= 0 && !descriptor_is_ours(fd))
		return error_set(
			error, ETIMEDOUT,
			"the host has closed the descriptor that wakes "
			"the idle VM; try again in ten seconds");
	return has_run ? 0
		       : error_set(
				 error, ETIMEDOUT,
				 "this needs the VM, which interpreted no Lua "
				 "code within a second: "
				 "it is idle, blocked or in a compiled loop");
}

void
vm_call_attach(lua_State *vm)
{
	attached_vm = vm;
	if (vm != reminder.vm) {
		reminder.thread = 0;
		reminder_replace(0);
	}
	for (struct deferred_call *at = deferred; vm == NULL && at != NULL;
	     at = at->next)
		at->is_wanted = false;
}

bool
vm_call_is_attached(const lua_State *vm)
{
	return vm == attached_vm;
}

bool
vm_call_is_for_another(const lua_State *vm)
{
	const lua_State *attached = attached_vm;
	return attached != NULL && attached != vm;
}

void
vm_call_defer(struct deferred_call *call)
{
	call->is_wanted = true;
	if (atomic_exchange(&call->is_listed, true))
		return;
	call->next = deferred;
	while (!atomic_compare_exchange_weak(&deferred, &call->next, call))
		continue;
}

void
vm_call_eventually(const struct target *target, struct deferred_call *call)
{
	vm_call_defer(call);
	if (target_is_this_thread(target)) {
		vm_call_serve(target->state);
		return;
	}
	call_vm(target, false);
}

bool
vm_call_gently(const struct target *target, struct deferred_call *call)
{
	if (target_is_this_thread(target)) {
		call_protected(target->state, call->run, NULL);
		return true;
	}
	int fd = event_fd;
	if (!descriptor_is_ours(fd))
		return false;
	vm_call_defer(call);
	return eventfd_write(fd, 1) == 0;
}

int
vm_call_descriptor(void)
{
	int old = event_fd;
	if (descriptor_is_ours(old))
		return old;
	event_fd = DESCRIPTOR_FROM(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	descriptor_close(old);
	return event_fd;
}

void
vm_call_after_fork(void)
{
	by_signal.phase = by_hook.phase = IDLE;
	lock_create(&lock, LOCK_VM_CALL);
	reminder.timer = 0;
	reminder.thread = 0;
	event_fd = -1;
}
