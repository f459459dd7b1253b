/* Notes the VM that is profiled. Runs on its thread. */
#include "sampler/target.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"
#include "signal/alternate_stack.h"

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

int
target_init(struct target *target, lua_State *state, struct error *error)
{
	target_describe(target, state);
	return signal_stack_ensure(error);
}

int
target_create_timer(const struct target *target, int signo, void *value,
		    timer_t *timer)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = signo,
				 .sigev_value.sival_ptr = value};
	event._sigev_un._tid = target->thread_id;
	return timer_create(target->cpu_clock, &event, timer);
}
