/* Stops a running thread, and reads a blocked one through /proc. */
#include "command/look.h"

#include <errno.h>

#include "base/clock.h"
#include "command/adoption.h"
#include "command/stop.h"

/**
 * Such a thread stands where it was woken or preempted, which is mostly at a
 * system call, and not where it spends its time.
 */
static bool
was_queued(struct remote_thread *thread, const struct look *look,
	   struct thread_times before)
{
	return look->ran_at_ns != 0 &&
	       thread_status_times(&thread->status).delay_ns - before.delay_ns >
		       clock_ns(CLOCK_MONOTONIC) - look->ran_at_ns;
}

static enum look_result
look_at_running(struct process *process, struct remote_thread *thread,
		const struct look *look, struct thread_times before)
{
	struct stop stop;
	if ((errno = stop_begin(&stop, thread->id)) != 0)
		return LOOK_FAILED;
	bool counts = !stop.was_asleep && !was_queued(thread, look, before);
	if (counts) {
		long call;
		thread_status_blocked(&thread->status, &(struct registers){0},
				      &call);
		thread->was_in_call = call >= 0;
		adoption_walk(process, look->mode, &stop.registers,
			      &thread->global);
		look->visit(process->walker, look->argument);
	}
	stop_resume(&stop);
	errno = 0;
	return counts ? LOOK_RUNNING : LOOK_FAILED;
}

enum look_result
look_at_thread(struct process *process, struct remote_thread *thread,
	       const struct look *look)
{
	struct registers registers;
	long call;
	struct thread_times before = thread_status_times(&thread->status);
	bool is_blocked =
		thread_status_blocked(&thread->status, &registers, &call);
	errno = 0;
	if (!(is_blocked ? look->if_blocked : look->if_running))
		return LOOK_FAILED;
	if (!is_blocked)
		return look_at_running(process, thread, look, before);
	adoption_walk(process, look->mode, &registers, &thread->global);
	look->visit(process->walker, look->argument);
	bool has_moved = thread_status_times(&thread->status).run_count !=
			 before.run_count;
	errno = 0;
	if (has_moved)
		return LOOK_FAILED;
	/* Lua code that polls holds up the loop that has called it. */
	return arch_call_polls(call) && !process->walker->has_met_lua
		       ? LOOK_IDLE
		       : LOOK_BLOCKED;
}
