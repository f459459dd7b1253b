/* Notes the VM that is profiled. Runs on its thread. */
#include "session/sampler/target.h"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "reading/unwind/object.h"
#include "session/interfaces/subject.h"
#include "session/symbols/libdw.h"

/* Older glibc lacks this name. */
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

int
target_check(const struct target *target, struct error *error)
{
	return subject->check(ABILITY_CALL_VM, target, error);
}

void
target_note_thread(struct target *target)
{
	target->thread = pthread_self();
	target->thread_id = (pid_t)syscall(SYS_gettid);
	pthread_getcpuclockid(target->thread, &target->cpu_clock);
}

void
target_describe(struct target *target, lua_State *state)
{
	struct error ignored;
	*target = (struct target){.state = state};
	target_note_thread(target);
	vm_probe();
	const struct vm_layout *layout = vm_probed_layout(&ignored);
	if (layout != NULL) {
		target->vm.layout = *layout;
		target->vm.global =
			VM_REF(&target->vm, (uintptr_t)state, coroutine.global);
	}
}

/** Only the main thread uses it. */
static bool is_shutting_down;

static int
disable_signal_stack(void *unused)
{
	(void)unused;
	is_shutting_down = true;
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
	return 0;
}

static bool
is_function(const void *address)
{
	struct object object = {0};
	for (int i = 0; address != NULL && i < OBJECT_COUNT_MAX &&
			object_next(&object, PEEK_BY_SYSCALL);
	     i++) {
		if ((uintptr_t)address >= object.code_start &&
		    (uintptr_t)address < object.code_end)
			return true;
	}
	return false;
}

/**
 * At a thread's end, Tarantool 3 passes whichever signal stack is installed to
 * free(), and leaves it installed. So that must not be ours, and no signal may
 * use it. Other threads than the main one close their VM first.
 */
static void
guard_tarantool_shutdown(void)
{
	typedef int handler(void *);
	typedef int registrar(void *, handler *, handler *);
	static bool is_guarded;
	if (is_guarded)
		return;
	/* In Tarantool 2.6, this name is a variable's. */
	void *address = dlsym(RTLD_DEFAULT, "box_on_shutdown");
	is_guarded =
		!is_function(address) ||
		((registrar *)address)(NULL, disable_signal_stack, NULL) == 0;
}

int
target_init(struct target *target, lua_State *state, struct error *error)
{
	target_describe(target, state);
	bool is_main = gettid() == getpid();
	if (is_main)
		guard_tarantool_shutdown();
	/* Before the host can drop its rights or change its root. */
	struct error reported_later;
	libdw_load(&reported_later);
	return is_main && is_shutting_down ? 0 : signal_stack_ensure(error);
}

int
target_create_timer(const struct target *target, int signo, void *value,
		    timer_t *timer)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = signo,
				 .sigev_value.sival_ptr = value};
	event.sigev_notify_thread_id = target->thread_id;
	return timer_create(target->cpu_clock, &event, timer);
}
