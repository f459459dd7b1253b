/* The HTTP server and the VMs that it speaks for, for Lua. The VM's thread. */
#include <errno.h>

#include "delivery/attachment.h"
#include "delivery/http/settings.h"
#include "delivery/lua/call.h"
#include "session/sampler/vm_call.h"

static int
run_attach(struct call *call)
{
	static const char *const known[] = {NULL};
	if (options_check_known(call->options, known, &call->error) != 0 ||
	    call_check_open(call) != 0)
		return -1;
	return call_return_true(call, profiler_add_vm(call->vm, &call->error));
}

static int
run_serve(struct call *call)
{
	struct server_info server;
	if (call_attach(call) != 0 ||
	    server_start(call->options, &server, &call->error) != 0)
		return -1;
	return call_return_server(call, &server);
}

/** For a role's validate(), which must have no effects. */
static int
run_check_serve(struct call *call)
{
	struct settings settings;
	int status = settings_parse(call->options, &settings, &call->error);
	settings_destroy(&settings);
	return call_return_true(call, status);
}

static int
run_server(struct call *call)
{
	struct server_info server;
	return server_current(&server, &call->error) == 0
		       ? call_return_server(call, &server)
		       : -1;
}

static int
run_close(struct call *call)
{
	int64_t serial = SERVER_ANY;
	if (option_integer(call->options, "serial", 1, UINT32_MAX, &serial,
			   &call->error) != 0)
		return -1;
	if (!server_close(serial))
		return error_set(&call->error, EINVAL,
				 "this server is closed already");
	return call_return_true(call, 0);
}

/**
 * For a fiber of an event loop: runs what waits for the VM, and says what to
 * wait on next.
 */
static int
run_vm_calls(struct call *call)
{
	bool is_ours = !vm_call_is_for_another(call->vm);
	if (is_ours)
		vm_call_serve(call->vm);
	lua_pushinteger(call->L, is_ours ? vm_call_descriptor() : -1);
	return 1;
}

const struct binding server_bindings[] = {
	{"attach", .run = run_attach},
	{"serve", .run = run_serve},
	{"check_serve", .run = run_check_serve},
	{"server", .run = run_server},
	{"close", .run = run_close},
	{"vm_calls", .run = run_vm_calls},
	{0},
};
