/* Converts the structs of ljprof.h, whichever version of it the caller has. */
#include "c/structs.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/json_text.h"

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
	memcpy(known, given, size < known_size ? size : known_size);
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

json_t *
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

json_t *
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

int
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
	};
	memset(counters, 0, size);
	memcpy(counters, &known, size < sizeof(known) ? size : sizeof(known));
	return 0;
}
