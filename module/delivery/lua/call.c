/* What the bindings share. The VM's thread. */
#include "delivery/lua/call.h"

#include "base/json_text.h"
#include "base/os/file.h"
#include "delivery/attachment.h"
#include "delivery/lua/values.h"
#include "delivery/lua/vm_handle.h"
#include "session/interfaces/kinds.h"

int
call_return_true(struct call *call, int status)
{
	lua_pushboolean(call->L, true);
	return status == 0 ? 1 : -1;
}

int
call_return_text(struct call *call)
{
	lua_pushlstring(call->L, buffer_text(&call->text), call->text.size);
	return 1;
}

int
call_return_file(struct call *call)
{
	const char *path = json_string_value(
		json_object_get(call->options.values, "path"));
	if (path == NULL)
		return call_return_text(call);
	return call_return_true(call,
				file_replace(path, &call->text, &call->error));
}

int
call_return_json_text(struct call *call, json_t *value)
{
	json_write(&call->text, value, JSON_INDENT(2) | JSON_REAL_PRECISION(15),
		   false);
	json_decref(value);
	buffer_putc(&call->text, '\n');
	return buffer_check(&call->text, &call->error) == 0
		       ? call_return_text(call)
		       : -1;
}

int
call_return_server(struct call *call, const struct server_info *server)
{
	lua_createtable(call->L, 0, 3);
	lua_pushinteger(call->L, server->serial);
	lua_setfield(call->L, -2, "serial");
	lua_pushinteger(call->L, server->port);
	lua_setfield(call->L, -2, "port");
	lua_pushstring(call->L, server->url);
	lua_setfield(call->L, -2, "url");
	return 1;
}

int
call_check_open(struct call *call)
{
	return vm_handle_check_open(call->L, &call->error);
}

int
call_attach(struct call *call)
{
	if (call_check_open(call) != 0 ||
	    vm_handle_attach(call->vm, &call->error) != 0)
		return -1;
	bool needs_first = kinds[kind_of_origin(call->origin)]->needs_first_vm;
	return needs_first ? profiler_check_first(call->vm, &call->error) : 0;
}

int
call_return_json(struct call *call, json_t *value)
{
	if (value == NULL)
		return error_out_of_memory(&call->error);
	json_push(call->L, value);
	json_decref(value);
	return 1;
}
