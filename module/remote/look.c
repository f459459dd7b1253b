/* Stops a running thread, and reads a blocked one through /proc. */
#include "remote/look.h"

#include <errno.h>

#include "remote/adoption.h"
#include "remote/stop.h"

enum look_result
look_at_thread(struct process *process, struct remote_thread *thread,
	       unsigned when, enum peek_mode mode, look_callback *callback,
	       void *argument)
{
	struct stop stop;
	long call;
	uint64_t runs = (when & LOOK_IF_BLOCKED) != 0
				? thread_status_times(&thread->status).run_count
				: 0;
	bool is_blocked =
		thread_status_blocked(&thread->status, &stop.registers, &call);
	errno = 0;
	if ((when & (is_blocked ? LOOK_IF_BLOCKED : LOOK_IF_RUNNING)) == 0 ||
	    (!is_blocked && (errno = stop_begin(&stop, thread->id)) != 0))
		return LOOK_FAILED;
	if (is_blocked || !stop.was_asleep) {
		adoption_walk(process, mode, &stop.registers, &thread->global);
		callback(process->walker, argument);
	}
	if (!is_blocked)
		stop_resume(&stop);
	errno = 0;
	if (!is_blocked)
		return stop.was_asleep ? LOOK_FAILED : LOOK_RUNNING;
	if (thread_status_times(&thread->status).run_count != runs)
		return LOOK_FAILED;
	/* Lua code that polls holds up the loop that has called it. */
	return arch_call_polls(call) && !process->walker->has_met_lua
		       ? LOOK_IDLE
		       : LOOK_BLOCKED;
}
