/* Notes the VM that is profiled. Runs on its thread. */
#include "sampler/target.h"

#include <dlfcn.h>
#include <link.h>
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

static int
disable_signal_stack(void *unused)
{
	(void)unused;
	sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
	return 0;
}

/**
 * At its end, Tarantool 3 frees the main thread's signal stack but leaves it
 * installed, so one more signal would write into the heap.
 */
static void
guard_tarantool_shutdown(void)
{
	typedef int handler(void *);
	typedef int registrar(void *, handler *, handler *);
	static bool is_guarded;
	if (gettid() != getpid() || is_guarded)
		return;
	/* In Tarantool 2.6, this name is a variable's. */
	void *address = dlsym(RTLD_DEFAULT, "box_on_shutdown");
	const ElfW(Sym) *symbol = NULL;
	Dl_info unused;
	if (address != NULL)
		dladdr1(address, &unused, (void **)&symbol, RTLD_DL_SYMENT);
	is_guarded =
		symbol == NULL || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
		((registrar *)address)(NULL, disable_signal_stack, NULL) == 0;
}

int
target_init(struct target *target, lua_State *state, struct error *error)
{
	target_describe(target, state);
	guard_tarantool_shutdown();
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
