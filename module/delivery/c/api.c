/* The functions of ljprof.h, which says where each one runs. */
#include <errno.h>
#include <inttypes.h>
#include <ljprof.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_text.h"
#include "base/util.h"
#include "delivery/attachment.h"
#include "delivery/lua/vm_handle.h"
#include "delivery/server/server.h"
#include "session/profiler.h"
#include "sources/backtrace/stack_dump.h"

/* The caller may have any version of the structs. */

#define END_OF(type, field)                                                    \
	(offsetof(struct type, field) + sizeof(((struct type *)NULL)->field))

/* Where each struct ended in the first release, which a `size` of 0 means. */
#define FIRST_OPTIONS_SIZE END_OF(ljprof_options, path)
#define FIRST_SERVE_OPTIONS_SIZE END_OF(ljprof_serve_options, source)
#define FIRST_COUNTERS_SIZE END_OF(ljprof_counters, vmst_trace)

enum { STRUCT_SIZE_MAX = 4096 };

/** The size that a struct gives for itself, or 0 if that cannot be right. */
static size_t
size_of(const void *given, size_t first_size, struct error *error)
{
	size_t size = *(const size_t *)given;
	if (size == 0)
		return first_size;
	if (size >= first_size && size <= STRUCT_SIZE_MAX)
		return size;
	error_set(error, EINVAL,
		  "field 'size' is %zu, but must be the size of its struct",
		  size);
	return 0;
}

/** A field from a newer header is refused if it is set, not ignored. */
static int
copy_known(void *known, size_t known_size, const void *given, size_t first_size,
	   struct error *error)
{
	memset(known, 0, known_size);
	if (given == NULL)
		return 0;
	size_t size = size_of(given, first_size, error);
	for (size_t i = known_size; i < size; i++) {
		if (((const char *)given)[i] != 0)
			return error_set(error, EINVAL,
					 "an option is set that this version "
					 "of ljprof does not have");
	}
	memcpy(known, given, MIN(size, known_size));
	return size != 0 ? 0 : -1;
}

static json_t *
with_text(json_t *options, const char *name, const char *text)
{
	return text != NULL
		       ? json_with(options, name, json_string_nocheck(text))
		       : options;
}

static json_t *
with_number(json_t *options, const char *name, double number)
{
	if (!isfinite(number))
		return with_text(options, name, "not finite");
	return number != 0 ? json_with(options, name, json_real(number))
			   : options;
}

/* These two give the options as Lua would, or NULL on failure. */

static json_t *
start_options_from_c(const struct ljprof_options *given, struct error *error)
{
	struct ljprof_options known;
	if (copy_known(&known, sizeof(known), given, FIRST_OPTIONS_SIZE,
		       error) != 0)
		return NULL;
	error_out_of_memory(error);
	char mode[] = {(char)known.mode, '\0'};
	json_t *options =
		known.mode > ' ' && known.mode <= '~'
			? with_text(json_object(), "mode", mode)
			: with_number(json_object(), "mode", known.mode);
	options = with_number(options, "interval", known.interval);
	options = with_number(options, "seconds", known.seconds);
	options = with_text(options, "clock", known.clock);
	options = with_text(options, "engine", known.engine);
	return with_text(options, "path", known.path);
}

static json_t *
serve_options_from_c(const struct ljprof_serve_options *given,
		     struct error *error)
{
	struct ljprof_serve_options known;
	if (copy_known(&known, sizeof(known), given, FIRST_SERVE_OPTIONS_SIZE,
		       error) != 0)
		return NULL;
	error_out_of_memory(error);
	json_t *options =
		known.port == LJPROF_ANY_PORT
			? json_with(json_object(), "port", json_integer(0))
			: with_number(json_object(), "port", known.port);
	options = with_text(options, "host", known.host);
	options = with_text(options, "socket", known.socket);
	options = with_number(options, "socket_mode", known.socket_mode);
	options = with_text(options, "token", known.token);
	options = with_text(options, "group", known.group);
	options = json_with(options, "source", json_boolean(known.source));
	if (known.tls_cert != NULL || known.tls_key != NULL)
		options = json_with(options, "tls",
				    with_text(with_text(json_object(), "cert",
							known.tls_cert),
					      "key", known.tls_key));
	if (known.allowed_hosts == NULL)
		return options;
	json_t *hosts = json_array();
	for (const char *const *host = known.allowed_hosts; *host != NULL;
	     host++)
		hosts = json_with_item(hosts, json_string_nocheck(*host));
	return json_with(options, "allowed_hosts", hosts);
}

static int
counters_to_c(const struct report *report, struct ljprof_counters *counters,
	      struct error *error)
{
	if (counters == NULL)
		return error_set(error, EINVAL, "'counters' is NULL");
	size_t size = size_of(counters, FIRST_COUNTERS_SIZE, error);
	if (size == 0)
		return -1;
	const uint64_t *states = report->vmstate;
	struct ljprof_counters known = {
		.size = counters->size,
		.id = report->id,
		.running = report->running,
		.duration = (double)report->duration_ns / NS_PER_SECOND,
		.cpu_seconds = (double)report->cpu_ns / NS_PER_SECOND,
		.other_threads_cpu_seconds =
			(double)report->other_threads_cpu_ns / NS_PER_SECOND,
		.samples = report->samples,
		.overruns = report->overruns,
		.dropped = report->dropped,
		.truncated = report->truncated,
		.outside_vm = report->outside_vm,
		.vmst_interp = states[VM_INTERP],
		.vmst_lfunc = states[VM_LFUNC],
		.vmst_ffunc = states[VM_FFUNC],
		.vmst_cfunc = states[VM_CFUNC],
		.vmst_gc = states[VM_GC],
		.vmst_exit = states[VM_EXIT],
		.vmst_record = states[VM_RECORD],
		.vmst_opt = states[VM_OPT],
		.vmst_asm = states[VM_ASM],
		.vmst_trace = states[VM_TRACE],
		.blocked = report->blocked,
		.idle = report->idle,
	};
	memset(counters, 0, size);
	memcpy(counters, &known, MIN(size, sizeof(known)));
	return 0;
}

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

struct writer_sink {
	struct sink sink;
	ljprof_writer writer;
	void *context;
};

static bool
give_to_writer(struct sink *sink, struct buffer *bytes)
{
	const struct writer_sink *own = (const struct writer_sink *)sink;
	if (own->writer == NULL)
		return false;
	for (size_t left = bytes->size; sink->failure.code == 0 && left > 0;) {
		size_t taken = own->writer(bytes->data + bytes->size - left,
					   left, own->context);
		if (taken == 0 || taken > left)
			error_set(&sink->failure, EIO,
				  "the writer failed after %" PRIu64 " bytes",
				  sink->total - left);
		left -= taken;
	}
	return sink->failure.code == 0;
}

#define WRITER_SINK                                                            \
	{                                                                      \
		{give_to_writer, .threshold = SINK_THRESHOLD}, writer, context \
	}

/** Also frees the bytes. */
static int
deliver(int result, struct buffer *bytes, ljprof_writer writer,
	struct error *error)
{
	if (writer == NULL)
		result = error_set(error, EINVAL, "'writer' is NULL");
	if (result == 0)
		result = buffer_finish(bytes, error);
	buffer_destroy(bytes);
	return status_of(result, error);
}

int
ljprof_attach(lua_State *L)
{
	struct error error;
	lua_State *vm = find_handle(L, &error);
	return status_of(vm != NULL ? profiler_add_vm(vm, &error) : -1, &error);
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
	struct writer_sink sink = WRITER_SINK;
	struct buffer file = {.sink = &sink.sink};
	struct query query = {.format = format_by_name(format, &error)};
	profiler_init();
	int result = query.format != NULL
			     ? profiler_export(&query, &file, &report, &error)
			     : -1;
	if (result != 0 && error.code == ENOENT)
		error.code = ESRCH;
	return deliver(result, &file, writer, &error);
}

int
ljprof_stack(lua_State *L, ljprof_writer writer, void *context)
{
	struct error error;
	struct buffer text = {0};
	int result = find_handle(L, &error) != NULL
			     ? profiler_own_stack(L, &text, &error)
			     : -1;
	/* Only now: the text is written on another thread. */
	struct writer_sink sink = WRITER_SINK;
	text.sink = &sink.sink;
	return deliver(result, &text, writer, &error);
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
	return status_of(
		server_close(SERVER_ANY)
			? 0
			: error_set(&error, ESRCH, "no server is running"),
		&error);
}

const char *
ljprof_error(void)
{
	return latest_failure.message;
}
