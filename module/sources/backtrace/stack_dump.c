/* The stack dumps, which need a VM and no profile. */
#include <errno.h>

#include "base/json_text.h"
#include "base/pages.h"
#include "session/profiler.h"
#include "session/session.h"
#include "sources/backtrace/stack_dump.h"
#include "sources/backtrace/write.h"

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

static int
write_stack(const struct target *target, bool as_json, struct buffer *out,
	    struct error *error)
{
	struct backtrace *backtrace = pages_map(sizeof(*backtrace));
	if (backtrace == NULL)
		return error_out_of_memory(error);
	backtrace->walker.vm = target->vm;
	int status =
		target->state != NULL
			? backtrace_target(backtrace, target, error)
			: error_set(error, ENODEV, "the VM has been closed");
	return write_backtrace(backtrace, status, as_json, out, error);
}

int
profiler_stack(bool as_json, struct buffer *out, struct error *error)
{
	char caveat[WARNING_SIZE_MAX];
	lock_take(&session.lock);
	struct target target = session.sampler.target;
	bool has_caveat = vms_caveat(caveat);
	lock_release(&session.lock);
	if (!has_caveat)
		return write_stack(&target, as_json, out, error);
	struct buffer stack = {0};
	int status = write_stack(&target, as_json, &stack, error);
	if (status == 0 && as_json) {
		json_t *json = json_with(
			json_loads(buffer_text(&stack), 0, NULL), "warnings",
			json_with_item(json_array(), json_clean_text(caveat)));
		json_write(out, json, JSON_COMPACT, false);
		json_decref(json);
	} else if (status == 0) {
		buffer_puts(out, buffer_text(&stack));
		buffer_printf(out, "warning: %s\n", caveat);
	}
	buffer_destroy(&stack);
	return out->failed ? error_out_of_memory(error) : status;
}
