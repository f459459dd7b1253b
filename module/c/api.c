/* The functions of ljprof.h, which says where each one runs. */
#include <errno.h>

#include "c/structs.h"
#include "control/attachment.h"
#include "control/profiler.h"
#include "lua/vm_handle.h"
#include "server/server.h"

static _Thread_local struct error latest_failure;

static int
status_of(int result, const struct error *error)
{
	if (result == 0)
		return LJPROF_OK;
	latest_failure = *error;
	switch (error->code) {
	case EINVAL:
	case ENOTSUP:
		return LJPROF_ERRUSE;
	case EALREADY:
	case ESRCH:
	case EBUSY:
		return LJPROF_ERRRUN;
	case ENOMEM:
		return LJPROF_ERRMEM;
	default:
		return LJPROF_ERRIO;
	}
}

struct vm_handle_search {
	lua_State *vm;
	struct error *error;
};

static int
find_handle_protected(lua_State *L)
{
	struct vm_handle_search *search = lua_touserdata(L, 1);
	lua_State *vm = vm_handle_push(L);
	if (vm_handle_check_open(L, search->error) == 0)
		search->vm = vm;
	return 0;
}

/** NULL on failure. */
static lua_State *
find_handle(lua_State *L, struct error *error)
{
	struct vm_handle_search search = {.error = error};
	if (L == NULL) {
		error_set(error, EINVAL, "'L' is NULL");
	} else if (lua_cpcall(L, find_handle_protected, &search) != 0) {
		lua_pop(L, 1);
		error_out_of_memory(error);
	}
	return search.vm;
}

static int
attach(lua_State *L, struct error *error)
{
	lua_State *vm = find_handle(L, error);
	return vm != NULL ? vm_handle_attach(vm, error) : -1;
}

/** Also frees the bytes. */
static int
deliver(int result, struct buffer *bytes, ljprof_writer writer, void *context,
	struct error *error)
{
	if (writer == NULL) {
		error_set(error, EINVAL, "'writer' is NULL");
		result = -1;
	}
	for (size_t done = 0; result == 0 && done < bytes->size;) {
		size_t taken =
			writer(bytes->data + done, bytes->size - done, context);
		if (taken == 0 || taken > bytes->size - done)
			result = error_set(
				error, EIO,
				"the writer failed after %zu of %zu bytes",
				done, bytes->size);
		done += taken;
	}
	buffer_destroy(bytes);
	return status_of(result, error);
}

int
ljprof_start(lua_State *L, const struct ljprof_options *options)
{
	struct error error;
	struct start_options start;
	struct report report;
	json_t *values = start_options_from_c(options, &error);
	bool failed = values == NULL ||
		      start_options_parse((struct options){.values = values},
					  ORIGIN_C, &start, &error) != 0 ||
		      attach(L, &error) != 0 ||
		      profiler_start(&start, &report, &error) != 0;
	json_decref(values);
	return status_of(failed, &error);
}

int
ljprof_stop(lua_State *L)
{
	struct error error;
	struct report report;
	return status_of(
		attach(L, &error) != 0 ||
			profiler_stop(&(struct query){0}, &report, &error) != 0,
		&error);
}

int
ljprof_report(struct ljprof_counters *counters)
{
	struct error error;
	struct report report;
	profiler_init();
	return status_of(profiler_report(&(struct query){0}, &report, &error) !=
					 0 ||
				 counters_to_c(&report, counters, &error) != 0,
			 &error);
}

int
ljprof_export(const char *format, ljprof_writer writer, void *context)
{
	struct error error;
	struct report report;
	struct buffer file = {0};
	struct query query = {.format = format_by_name(format, &error)};
	profiler_init();
	int result = query.format != NULL
			     ? profiler_export(&query, &file, &report, &error)
			     : -1;
	if (result != 0 && error.code == ENOENT)
		error.code = ESRCH;
	return deliver(result, &file, writer, context, &error);
}

int
ljprof_stack(lua_State *L, ljprof_writer writer, void *context)
{
	struct error error;
	struct buffer text = {0};
	int result = find_handle(L, &error) != NULL
			     ? profiler_own_stack(L, &text, &error)
			     : -1;
	return deliver(result, &text, writer, context, &error);
}

int
ljprof_serve(lua_State *L, const struct ljprof_serve_options *options,
	     int *port)
{
	struct error error;
	struct server_info server;
	json_t *values = serve_options_from_c(options, &error);
	bool failed = values == NULL || attach(L, &error) != 0 ||
		      server_start((struct options){.values = values}, &server,
				   &error) != 0;
	json_decref(values);
	if (!failed && port != NULL)
		*port = server.port;
	return status_of(failed, &error);
}

int
ljprof_close_server(void)
{
	struct error error;
	return status_of(server_close(0) ? 0
					 : error_set(&error, ESRCH,
						     "no server is running"),
			 &error);
}

const char *
ljprof_error(void)
{
	return latest_failure.message;
}
