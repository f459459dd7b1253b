/* The profiler's tie to a VM, and the stack dumps that need nothing else. */
#include "control/attachment.h"

#include <errno.h>

#include "backtrace/crash.h"
#include "backtrace/write.h"
#include "base/pages.h"
#include "control/collector.h"
#include "control/compiler.h"
#include "control/profiler.h"
#include "control/recording.h"
#include "control/session.h"
#include "jit/recorder.h"
#include "labels/coroutine_labels.h"
#include "os/subject.h"
#include "probe/nginx.h"
#include "probe/probe.h"
#include "sampler/vm_call.h"

void
profiler_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, collector_init);
	vm_probe();
	nginx_probe();
}

int
profiler_attach(lua_State *vm, bool is_served, struct error *error)
{
	if (subject.pid != 0)
		return 0;
	struct target target;
	if (target_init(&target, vm, error) != 0)
		return -1;
	/* Whoever holds the lock may be waiting for this very thread. */
	if (target_is_this_thread(&session.sampler.target) &&
	    session.sampler.target.state == vm)
		vm_call_serve(vm);
	/* A server may open files before any start has read the cap. */
	ssize_t allowed = work_memory_for(session_cap_mb(error));
	work_memory.limit = MAX(work_memory.limit, allowed);
	int status = 0;
	pthread_mutex_lock(&session.lock);
	bool is_sampled = sources_are_running(&session.sampler);
	if (session.sampler.target.state != vm &&
	    (is_sampled || is_served || jit_recorder_is_running()))
		status = error_set(
			error, EBUSY,
			"ljprof is in use by another Lua VM of this process");
	else if (!is_sampled)
		session.sampler.target = target;
	vm_call_attach(session.sampler.target.state);
	pthread_mutex_unlock(&session.lock);
	if (status == 0)
		nginx_adopt(vm);
	return status;
}

int
profiler_attach_process(struct remote_options options, struct error *error)
{
	pthread_mutex_lock(&session.lock);
	int status = remote_attach(&session.sampler, options, error);
	pthread_mutex_unlock(&session.lock);
	return status;
}

bool
profiler_is_attached(lua_State *vm)
{
	pthread_mutex_lock(&session.lock);
	bool is_attached = session.sampler.target.state == vm;
	pthread_mutex_unlock(&session.lock);
	return is_attached;
}

void
profiler_detach(lua_State *vm)
{
	crash_report_forget(vm);
	struct target closing;
	target_describe(&closing, vm);
	label_table_close(closing.vm.global);
	if (profiler_is_attached(vm))
		compiler_detach();
	pthread_mutex_lock(&session.lock);
	if (session.sampler.target.state == vm) {
		session_close_all(NULL);
		vm_call_attach(NULL);
		session.sampler.target.state = NULL;
	}
	pthread_mutex_unlock(&session.lock);
	stream_wait(&session.stream, DEADLINE_NEVER);
	recording_wait();
}

struct backtrace_job {
	const struct backtrace *backtrace;
	bool as_json;
	struct buffer *out;
};

static void
run_backtrace_job(void *argument)
{
	const struct backtrace_job *job = argument;
	backtrace_write(job->backtrace, job->as_json, job->out);
}

/** Also frees the backtrace. */
static int
write_backtrace(struct backtrace *backtrace, int status, bool as_json,
		struct buffer *out, struct error *error)
{
	struct backtrace_job job = {backtrace, as_json, out};
	if (status == 0)
		status = worker_call(run_backtrace_job, &job, error);
	pages_unmap(backtrace, sizeof(*backtrace));
	return out->failed ? error_out_of_memory(error) : status;
}

int
profiler_own_stack(lua_State *L, struct buffer *out, struct error *error)
{
	struct target target;
	if (target_init(&target, L, error) != 0)
		return -1;
	struct backtrace *backtrace = pages_map(sizeof(*backtrace));
	if (backtrace == NULL)
		return error_out_of_memory(error);
	backtrace->walker.vm = target.vm;
	backtrace_caller(backtrace, L);
	return write_backtrace(backtrace, 0, false, out, error);
}

int
profiler_stack(bool as_json, struct buffer *out, struct error *error)
{
	if (subject.pid != 0)
		return remote_stacks(as_json, out, error);
	struct backtrace *backtrace = pages_map(sizeof(*backtrace));
	if (backtrace == NULL)
		return error_out_of_memory(error);
	struct target target = session_target();
	backtrace->walker.vm = target.vm;
	int status =
		target.state != NULL
			? backtrace_target(backtrace, &target, error)
			: error_set(error, ENODEV, "the VM has been closed");
	return write_backtrace(backtrace, status, as_json, out, error);
}

int
profiler_on_crash(lua_State *vm, struct options options, struct error *error)
{
	struct target target;
	if (target_init(&target, vm, error) != 0)
		return -1;
	return crash_report_enable(options, &target, error);
}
