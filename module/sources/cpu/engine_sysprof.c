/*
 * The sysprof engine: Tarantool's own misc.sysprof, which keeps its samples in
 * a file and its counters in the VM. What takes a lua_State runs on the VM's
 * thread.
 */
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "analysis/format/sysprof.h"
#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/util.h"
#include "reading/vm/builtins.h"
#include "session/sampler/sampler.h"
#include "session/sampler/vm_call.h"

enum { FILE_SIZE_MAX = 256 << 20 };

struct call {
	const struct sampling *settings;
	int fd;
	char path[32];
	struct report *counters;
	struct error error;
};

static bool
push_field(lua_State *L, const char *name)
{
	if (!lua_istable(L, -1))
		return false;
	/* Raw, since Tarantool's strict mode raises for an unknown global. */
	lua_pushstring(L, name);
	lua_rawget(L, -2);
	return true;
}

/** Calls it with the value on top of the stack, and leaves its first result. */
static bool
call_host(lua_State *L, const char *name, struct error *error)
{
	int argument = lua_gettop(L);
	lua_pushvalue(L, LUA_GLOBALSINDEX);
	/* Our own drop-in is written in Lua. */
	if (!push_field(L, "misc") || !push_field(L, "sysprof") ||
	    !push_field(L, name) || !lua_iscfunction(L, -1)) {
		error_set(error, ENOTSUP,
			  "engine 'sysprof' needs misc.sysprof, which only "
			  "Tarantool 2.10 and later have");
		return false;
	}
	lua_pushvalue(L, argument);
	lua_call(L, 1, 2);
	error->code = 0;
	if (!lua_toboolean(L, -2))
		error_set(error, EBUSY, "misc.sysprof.%s failed: %s", name,
			  lua_isstring(L, -1) ? lua_tostring(L, -1)
					      : "no reason given");
	lua_pop(L, 1);
	return error->code == 0;
}

static void
start_in_vm(lua_State *L, void *argument)
{
	struct call *call = argument;
	/* It is about to be opened by its number, and emptied. */
	if (!descriptor_is_ours(call->fd)) {
		descriptor_lost(&call->error, "the samples of misc.sysprof");
		return;
	}
	/* The host puts back the handler it found, so that must be ours. */
	if (sigprof_claim(&call->error) != 0)
		return;
	lua_newtable(L);
	lua_pushstring(L, mode_names[call->settings->mode]);
	lua_setfield(L, -2, "mode");
	lua_pushinteger(L, call->settings->interval / NS_PER_MS);
	lua_setfield(L, -2, "interval");
	lua_pushstring(L, call->path);
	lua_setfield(L, -2, "path");
	call_host(L, "start", &call->error);
}

static void
read_counters(lua_State *L, struct call *call)
{
	lua_pushnil(L);
	if (!call_host(L, "report", &call->error) || !push_field(L, "vmstate"))
		return;
	call->counters->samples = 0;
	for (int state = 0;
	     state < VM_STATE_COUNT && push_field(L, vm_state_name(state));
	     state++) {
		call->counters->vmstate[state] = (uint64_t)lua_tonumber(L, -1);
		call->counters->samples += call->counters->vmstate[state];
		lua_pop(L, 1);
	}
}

static void
stop_in_vm(lua_State *L, void *argument)
{
	struct call *call = argument;
	/* If the application has stopped it, the file is as complete. */
	lua_pushnil(L);
	call_host(L, "stop", &call->error);
	read_counters(L, call);
}

static int
run_in_vm(const struct sampler *sampler, lua_callback *run, struct call *call,
	  struct error *error)
{
	call->fd = sampler->host_fd;
	snprintf(call->path, sizeof(call->path), "/proc/self/fd/%d", call->fd);
	error_set(&call->error, EIO, "misc.sysprof raised an error");
	if (vm_call_in_lua(&sampler->target, run, call, error) != 0)
		return -1;
	*error = call->error;
	return error->code != 0 ? -1 : 0;
}

static int
host_start(struct sampler *sampler, const struct sampling *settings,
	   struct error *error)
{
	if (settings->interval % NS_PER_MS != 0)
		return error_set(error, EINVAL,
				 "option 'interval' is %g, but engine "
				 "'sysprof' takes whole milliseconds",
				 (double)settings->interval / NS_PER_MS);
	/* A file in memory, which no failure leaves behind. */
	sampler->host_fd = DESCRIPTOR_FROM(
		(int)syscall(SYS_memfd_create, "ljprof-sysprof", MFD_CLOEXEC));
	if (sampler->host_fd < 0)
		return error_from_errno(
			error, "cannot create a file for misc.sysprof");
	if (run_in_vm(sampler, start_in_vm,
		      &(struct call){.settings = settings}, error) == 0)
		return 0;
	descriptor_close(sampler->host_fd);
	return -1;
}

static int
host_finish(struct sampler *sampler, struct report *counters,
	    struct buffer *file, struct error *error)
{
	struct call call = {.counters = counters};
	if (run_in_vm(sampler, stop_in_vm, &call, error) != 0)
		return -1;
	if (!descriptor_is_ours(sampler->host_fd))
		return descriptor_lost(error, "the samples of misc.sysprof");
	if (file_read(call.path, FILE_SIZE_MAX, file, error) != 0) {
		buffer_destroy(file);
		return -1;
	}
	/* It has the whole source of each chunk without a name. */
	return file->size > 0 ? sysprof_hide_sources(file, error) : 0;
}

static void
host_stop(struct sampler *sampler)
{
	descriptor_close(sampler->host_fd);
}

static int
host_read(const struct buffer *file, struct profile *profile,
	  struct error *error)
{
	struct report report = profile->report;
	int status = 0;
	if (file->size > 0)
		status = sysprof_read(file->data, file->size, builtin_name,
				      profile, error);
	for (int state = 0; file->size == 0 && state < VM_STATE_COUNT;
	     state++) {
		if (report.vmstate[state] > 0)
			profile_add_sample(
				profile,
				(struct profile_sample){
					.stack = profile_add_state(profile,
								   state),
					.count = MIN(report.vmstate[state],
						     UINT32_MAX),
					.state = state});
	}
	profile->report = report;
	return status;
}

const struct engine engine_sysprof = {
	{host_start, .stop = host_stop},
	"misc.sysprof charges other threads' time to Lua, has no Lua callers "
	"for compiled code, and gives counters and stacks only once stopped",
	host_finish,
	host_read,
	TIMER_TICK};
