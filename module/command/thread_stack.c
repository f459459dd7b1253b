/* Stops a running thread, and reads a blocked one through /proc. */
#include "command/thread_stack.h"

#include <errno.h>

#include "base/clock.h"
#include "command/remote_vm.h"
#include "command/stop.h"

/**
 * Such a thread stands where it was woken or preempted, which is mostly at a
 * system call, and not where it spends its time.
 */
static bool
was_queued(struct remote_thread *thread, const struct stack_request *request,
	   struct thread_times before)
{
	return request->ran_at_ns != 0 &&
	       thread_status_times(&thread->status).delay_ns - before.delay_ns >
		       clock_ns(CLOCK_MONOTONIC) - request->ran_at_ns;
}

static enum thread_state
read_running(struct process *process, struct remote_thread *thread,
	     const struct stack_request *request, struct thread_times before)
{
	struct stop stop;
	if ((errno = stop_begin(&stop, thread->id)) != 0)
		return THREAD_UNREAD;
	bool counts = !stop.was_asleep && !was_queued(thread, request, before);
	if (counts) {
		long call;
		thread_status_blocked(&thread->status, &(struct registers){0},
				      &call);
		thread->was_in_call = call >= 0;
		remote_vm_walk(process, request->mode, &stop.registers,
			       &thread->global);
		request->visit(process->walker, request->argument);
	}
	stop_resume(&stop);
	errno = 0;
	return counts ? THREAD_RUNNING : THREAD_UNREAD;
}

enum thread_state
thread_stack_read(struct process *process, struct remote_thread *thread,
		  const struct stack_request *request)
{
	struct registers registers;
	long call;
	struct thread_times before = thread_status_times(&thread->status);
	bool is_blocked =
		thread_status_blocked(&thread->status, &registers, &call);
	errno = 0;
	if (!(is_blocked ? request->if_blocked : request->if_running))
		return THREAD_UNREAD;
	if (!is_blocked)
		return read_running(process, thread, request, before);
	remote_vm_walk(process, request->mode, &registers, &thread->global);
	request->visit(process->walker, request->argument);
	bool has_moved = thread_status_times(&thread->status).run_count !=
			 before.run_count;
	errno = 0;
	if (has_moved)
		return THREAD_UNREAD;
	/* Lua code that polls holds up the loop that has called it. */
	return arch_call_polls(call) && !process->walker->has_met_lua
		       ? THREAD_IDLE
		       : THREAD_BLOCKED;
}
