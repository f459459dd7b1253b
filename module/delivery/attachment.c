/* The profiler's ties to VMs, which end with the VM or with its thread. */
#include "delivery/attachment.h"

#include <errno.h>
#include <unistd.h>

#include "reading/labels/coroutine_labels.h"
#include "reading/probe/probe.h"
#include "reading/signal/chain.h"
#include "session/memory_cap.h"
#include "session/sampler/vm_call.h"
#include "session/session.h"
#include "sources/backtrace/crash.h"
#include "sources/cpu/stream.h"
#include "sources/history/recording.h"
#include "sources/jit/compiler.h"
#include "sources/jit/recorder.h"

/**
 * Set on each thread that has brought a VM, so that its end is noticed. Below
 * this mark, it has those of our signals that we have unblocked there.
 */
enum { THREAD_MARK = 1 << 16 };
static pthread_key_t thread_key;
static int key_failure;

static unsigned
unblocked_signals(void)
{
	return key_failure == 0 ? (uintptr_t)pthread_getspecific(thread_key) %
					  THREAD_MARK
				: 0;
}

/** Returns an errno value. It can fail only the first time. */
static int
mark_thread(unsigned signals)
{
	uintptr_t value = THREAD_MARK + signals;
	return key_failure != 0
		       ? key_failure
		       : pthread_setspecific(thread_key, (void *)value);
}

static void
lock_vms(void)
{
	lock_take(&session.first_lock);
	lock_take(&session.lock);
}

static void
unlock_vms(void)
{
	lock_release(&session.lock);
	lock_release(&session.first_lock);
}

/** Under both locks. It may run Lua code, and so lets go of the session's. */
static void
end_compiler_log(void)
{
	lock_release(&session.lock);
	compiler_detach();
	lock_take(&session.lock);
}

static void
restore_signals(void)
{
	unsigned signals = unblocked_signals();
	signal_mask_restore(signals);
	if (signals != 0)
		mark_thread(0);
}

/** Under both locks. The VM may be on another thread by now: no call to it. */
static void
replace_threadless_first(void)
{
	vm_call_attach(NULL);
	compiler_detach();
	session_replace_first();
}

static void
on_thread_end(void *mark)
{
	lock_vms();
	/* The kernel is about to take the thread's clock away. */
	if (sources_are_running(&session.sampler))
		store_list_threads(&session.store);
	struct sampler *sampler = vms_sampler_on(gettid());
	if (sampler == &session.sampler) {
		vms.first_ended_cpu_ns =
			MAX(clock_ns(sampler->target.cpu_clock), 1);
		if (vms.further_count > 0)
			replace_threadless_first();
	} else if (sampler != NULL) {
		vms_remove(vms_find(sampler->target.state));
	}
	unlock_vms();
	signal_mask_restore((uintptr_t)mark % THREAD_MARK);
}

static void
init_once(void)
{
	collector_init();
	key_failure = pthread_key_create(&thread_key, on_thread_end);
}

void
profiler_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, init_once);
	vm_probe();
	nginx_probe();
}

static int
describe_caller(struct target *target, lua_State *vm, struct error *error)
{
	if (target_init(target, vm, error) != 0)
		return -1;
	errno = mark_thread(unblocked_signals());
	if (errno != 0)
		return error_from_errno(error, "cannot set a thread key");
	/* Whoever holds a lock may be waiting for this very thread. */
	if (vm_call_is_attached(vm))
		vm_call_serve(vm);
	return 0;
}

static bool
is_first_pinned(void)
{
	return vms.is_first_attached && vms.first_ended_cpu_ns == 0;
}

/** While nothing is sampled. A first VM that has been added stays sampled. */
static int
take_first_place(const struct target *target, struct error *error)
{
	struct sampler *first = &session.sampler;
	const struct sampler *here = vms_sampler_on(target->thread_id);
	if (here != NULL && (here != first || is_first_pinned()))
		return error_set(error, EBUSY,
				 "another Lua VM is attached on this thread");
	if (is_first_pinned() && vms_demote(error) != 0)
		return -1;
	vms.is_first_attached = false;
	vms_set_first(target);
	return 0;
}

int
profiler_attach(lua_State *vm, bool is_served, struct error *error)
{
	/* The VM only gives the orders, then. */
	if (subject->check(ABILITY_ATTACH_VM, NULL, error) != 0)
		return 0;
	struct target target;
	if (describe_caller(&target, vm, error) != 0)
		return -1;
	/* A server may open files before any start has read the cap. */
	ssize_t allowed = work_memory_for(memory_cap_mb(error));
	work_memory.limit = MAX(work_memory.limit, allowed);
	int status = 0;
	lock_take(&session.lock);
	bool is_sampled = sources_are_running(&session.sampler),
	     is_first = session.sampler.target.state == vm,
	     is_added = is_first ? is_first_pinned() : vms_find(vm) != NULL;
	if (!is_first && !is_added &&
	    (is_sampled || is_served || jit_recorder_is_running()))
		status = error_set(
			error, EBUSY,
			"ljprof is in use by another Lua VM of this process; "
			"to sample both, call attach() first");
	else if (!is_added && !is_sampled)
		status = take_first_place(&target, error);
	vm_call_attach(session.sampler.target.state);
	is_first = session.sampler.target.state == vm;
	lock_release(&session.lock);
	if (status == 0 && is_first)
		nginx_adopt(vm);
	return status;
}

/** Under both locks. */
static int
add_further(const struct target *target, struct error *error)
{
	enum profile_engine engine = sources_engine(&session.sampler);
	if (engine != ENGINE_COUNT && engine != ENGINE_ASYNC)
		return error_set(error, EBUSY,
				 "engine '%s' is running, and samples only one "
				 "VM",
				 engine_names[engine]);
	struct further_vm *added = vms_add(target);
	if (added == NULL)
		return error_out_of_memory(error);
	if (vms.first_ended_cpu_ns != 0) {
		replace_threadless_first();
	} else if (session_resample(error) != 0) {
		vms_remove(added);
		return -1;
	}
	return 0;
}

/** Under both locks. */
static int
add(const struct target *target, struct error *error)
{
	const struct sampler *here = vms_sampler_on(target->thread_id);
	const lua_State *first = session.sampler.target.state;
	bool is_first = first == target->state;
	if (here != NULL && here->target.state != target->state)
		return error_set(error, EBUSY,
				 "ljprof is in use by another Lua VM on this "
				 "thread, which can have only one sampled");
	if (here == NULL && (is_first ? vms.first_ended_cpu_ns == 0
				      : vms_find(target->state) != NULL))
		return error_set(error, EBUSY,
				 "this VM is sampled on another thread");
	if (here == NULL && first != NULL)
		return add_further(target, error);
	if (first == NULL) {
		vms_set_first(target);
		vm_call_attach(target->state);
	}
	vms.is_first_attached |= first == NULL || is_first;
	return 0;
}

int
profiler_add_vm(lua_State *vm, struct error *error)
{
	struct target target;
	if (subject->check(ABILITY_ATTACH_VM, NULL, error) != 0 ||
	    vm_probed_layout(error) == NULL ||
	    describe_caller(&target, vm, error) != 0)
		return -1;
	tarantool_add_plain_vm(target.vm.global);
	lock_vms();
	int status = add(&target, error);
	unlock_vms();
	if (status == 0)
		mark_thread(unblocked_signals() | signal_mask_open());
	return status;
}

int
profiler_check_first(lua_State *vm, struct error *error)
{
	lock_take(&session.lock);
	int status = vms_find(vm) == NULL
			     ? 0
			     : error_set(error, EBUSY,
					 "this works only in the first Lua VM, "
					 "that of thread '%s'",
					 session.sampler.thread_name);
	lock_release(&session.lock);
	return status;
}

void
profiler_replace_subject(const struct subject *other)
{
	lock_take(&session.lock);
	session.sampler.target = (struct target){0};
	subject = other;
	lock_release(&session.lock);
}

/** Under both locks. Returns true, with the VM still there, if it is the last.
 */
static bool
leave(lua_State *vm)
{
	struct further_vm *further = vms_find(vm);
	if (further != NULL)
		vms_remove(further);
	if (session.sampler.target.state != vm)
		return false;
	if (vms.further_count == 0)
		return true;
	end_compiler_log();
	/* A VM that calls start() may have taken the place meanwhile. */
	further = vms_find(vm);
	if (further != NULL)
		vms_remove(further);
	else if (session.sampler.target.state == vm)
		session_replace_first();
	return false;
}

bool
profiler_leave(lua_State *vm)
{
	lock_vms();
	bool is_last = leave(vm);
	unlock_vms();
	return is_last;
}

void
profiler_detach(lua_State *vm)
{
	crash_report_forget(vm);
	struct target closing;
	target_describe(&closing, vm);
	label_table_close(closing.vm.global);
	lock_vms();
	if (session.sampler.target.state == vm)
		end_compiler_log();
	if (leave(vm)) {
		session_close_all(NULL);
		vm_call_attach(NULL);
		session.sampler.target.state = NULL;
		vms.is_first_attached = false;
	}
	bool is_sampling = sources_are_running(&session.sampler),
	     is_thread_free = vms_sampler_on(closing.thread_id) == NULL;
	unlock_vms();
	tarantool_forget_vm(closing.vm.global);
	if (is_thread_free)
		restore_signals();
	if (is_sampling)
		return;
	struct error ignored;
	recording_wait();
	stream_wait(NULL, DEADLINE_NEVER, &ignored);
}
