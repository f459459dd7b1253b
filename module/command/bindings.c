/* The entry point of `ljprof.command`, also for the twin. The VM's thread. */
#include <limits.h>

#include "base/memory.h"
#include "base/os/file.h"
#include "command/bindings.h"
#include "command/description.h"
#include "command/remote.h"
#include "delivery/attachment.h"
#include "session/interfaces/subject.h"

static int
run_attach_process(struct call *call)
{
	int64_t pid = 0;
	struct remote_options options = {0};
	if (option_integer(call->options, "pid", 1, INT_MAX, &pid,
			   &call->error) != 0 ||
	    option_boolean(call->options, "children", &options.has_children,
			   &call->error) != 0 ||
	    option_boolean(call->options, "threads", &options.has_all_threads,
			   &call->error) != 0)
		return -1;
	options.pid = (pid_t)pid;
	if (remote_attach(options, &call->error) != 0)
		return -1;
	profiler_replace_subject(&remote_subject);
	return call_return_true(call, 0);
}

static int
run_process_stacks(struct call *call)
{
	bool as_json = false;
	if (option_boolean(call->options, "json", &as_json, &call->error) !=
		    0 ||
	    subject->write_stacks(as_json, &call->text, &call->error) != 0)
		return -1;
	return call_return_text(call);
}

static int
run_describe_vm(struct call *call)
{
	int64_t fd = -1;
	if (option_integer(call->options, "descriptor", 0, INT_MAX, &fd,
			   &call->error) != 0)
		return -1;
	struct vm_description *description =
		memory_new(1, sizeof(*description));
	int status = description != NULL
			     ? vm_describe(description, &call->error)
			     : error_out_of_memory(&call->error);
	if (status == 0 &&
	    file_write_all((int)fd, description, sizeof(*description)) != 0)
		status = error_from_errno(&call->error,
					  "cannot write the description");
	memory_free(description);
	return call_return_true(call, status);
}

static const struct binding remote_bindings[] = {
	{"attach_process", .run = run_attach_process},
	{"process_stacks", .run = run_process_stacks},
	{"describe_vm", .run = run_describe_vm},
	{0},
};

int
luaopen_ljprof_command(lua_State *L);

int
luaopen_ljprof_command(lua_State *L)
{
	luaopen_ljprof_core(L);
	int vm = lua_gettop(L) - 1;
	bindings_add(L, vm, remote_bindings, 0);
	bindings_add(L, vm, file_bindings, 0);
	bindings_add(L, vm, diagnosis_bindings, 0);
	bindings_add(L, vm, interrupt_bindings, 0);
	return 1;
}
