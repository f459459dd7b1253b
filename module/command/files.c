/* Saved profiles, for the command line. The VM's thread. */
#include <errno.h>
#include <sys/stat.h>

#include "analysis/format/columns.h"
#include "analysis/format/read.h"
#include "analysis/profile/jit_report.h"
#include "analysis/profile/merge.h"
#include "base/json_text.h"
#include "base/os/file.h"
#include "base/text.h"
#include "command/bindings.h"
#include "command/saved.h"

/** The string at a place in a list, or NULL. It lives as long as the list. */
static const char *
list_item(lua_State *L, int list, int place)
{
	if (!lua_istable(L, list))
		return NULL;
	lua_rawgeti(L, list, place);
	const char *item =
		lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : NULL;
	lua_pop(L, 1);
	return item;
}

static int
blame(struct error *error, const char *name)
{
	struct error cause = *error;
	return error_set(error, cause.code == EINVAL ? EBADMSG : cause.code,
			 "%s: %s", name, cause.message);
}

static bool
is_directory(const char *path)
{
	struct stat status;
	return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int
add_file(struct profile *merged, const struct query *query, const char *path,
	 const char *source, bool is_tagged, struct error *error)
{
	struct buffer file = {0};
	struct profile part;
	profile_create(&part);
	struct label_text tag = {is_tagged ? "server" : NULL, .value = source};
	bool is_history = is_directory(path);
	int status = is_history
			     ? saved_read_directory(path, query, &part, error)
			     : file_read_input(path, COMMAND_READ_SIZE_MAX,
					       &file, error);
	if (status == 0 &&
	    ((!is_history &&
	      profile_read(buffer_text(&file), file.size, COMMAND_READ_SIZE_MAX,
			   &part, error) != 0) ||
	     profile_merge(merged, &part, tag, error) != 0))
		status = blame(error, source != NULL ? source : path);
	profile_destroy(&part);
	buffer_destroy(&file);
	return status;
}

/**
 * Merges the files of a call's (options, paths, servers). Where they came from
 * several servers, each sample is tagged with its own.
 */
static int
merge_files(struct call *call, struct query *query, struct profile *merged)
{
	enum { PATHS = 2, SERVERS = 3 };
	bool is_tagged = list_item(call->L, SERVERS, 2) != NULL;
	int status =
		query_parse(call->options, KIND_MANUAL, query, &call->error);
	const char *path;
	for (int i = 1;
	     status == 0 && (path = list_item(call->L, PATHS, i)) != NULL; i++)
		status = add_file(merged, query, path,
				  list_item(call->L, SERVERS, i), is_tagged,
				  &call->error);
	if (status == 0 && merged->report.interval_ns == 0)
		return error_set(&call->error, EINVAL,
				 "there is no file to read");
	return status;
}

/** Returns the merged files as dump() does, with the report. */
static int
run_convert(struct call *call)
{
	struct query query;
	struct report report;
	struct profile merged;
	profile_create(&merged);
	int status = merge_files(call, &query, &merged);
	if (status == 0)
		status = query_write(&query, &merged, &call->text, &report,
				     &call->error);
	profile_destroy(&merged);
	if (status != 0 || call_return_file(call) < 0)
		return -1;
	return call_return_json(call, report_to_json(&report)) < 0 ? -1 : 2;
}

/** Into the table on top of the stack. */
static void
set_column(void *L, const struct column *column)
{
	lua_getfield(L, -1, column->table);
	if (lua_isnil(L, -1)) {
		lua_pop(L, 1);
		lua_newtable(L);
	}
	lua_createtable(L, (int)column->count, 0);
	for (uint32_t id = 0; id <= column->count; id++) {
		lua_pushnumber(L, (double)column_value(column, id));
		lua_rawseti(L, -2, (int)id);
	}
	lua_setfield(L, -2, column->name);
	lua_setfield(L, -2, column->table);
}

static int
return_tables(struct call *call, const struct profile *profile)
{
	lua_newtable(call->L);
	lua_newtable(call->L);
	for (uint32_t id = 0; id <= profile->strings.count; id++) {
		lua_pushstring(call->L, profile_string(profile, id));
		lua_rawseti(call->L, -2, (int)id);
	}
	lua_setfield(call->L, -2, "strings");
	if (profile->failed || !columns_visit(profile, set_column, call->L))
		return error_out_of_memory(&call->error);
	return call_return_json(call, report_to_json(&profile->report)) < 0 ? -1
									    : 2;
}

/** Returns the merged files as an ljprof.cli.Profile, and the report. */
static int
run_load_profile(struct call *call)
{
	struct query query;
	struct profile merged;
	profile_create(&merged);
	int count =
		merge_files(call, &query, &merged) == 0 &&
				query_apply(&query, &merged, &call->error) == 0
			? return_tables(call, &merged)
			: -1;
	profile_destroy(&merged);
	return count;
}

/** parse_json({text =}): an object or an array, as a table. */
static int
run_parse_json(struct call *call)
{
	const char *text = "";
	if (option_string(call->options, "text", &text, &call->error) != 0)
		return -1;
	json_t *json = json_loads(text, 0, NULL);
	return json != NULL
		       ? call_return_json(call, json)
		       : error_set(&call->error, EBADMSG, "it is not JSON");
}

static int
run_keep_file(struct call *call)
{
	const char *path = "";
	struct report report;
	if (option_string(call->options, "path", &path, &call->error) != 0 ||
	    file_read_input(path, COMMAND_READ_SIZE_MAX, &call->text,
			    &call->error) != 0)
		return -1;
	if (saved_keep_file(text_basename(path), &call->text, &report,
			    &call->error) != 0)
		return blame(&call->error, path);
	return call_return_json(call, report_to_json(&report));
}

static int
run_open_history(struct call *call)
{
	const char *directory = "";
	struct query query;
	if (option_string(call->options, "dir", &directory, &call->error) !=
		    0 ||
	    query_parse(call->options, KIND_HISTORY, &query, &call->error) != 0)
		return -1;
	return call_return_true(
		call, saved_open_directory(directory, &query, &call->error));
}

/** Returns the slow requests in a history's directory as JSON, and warnings. */
static int
run_list_requests(struct call *call)
{
	const char *path = "";
	struct report told = {0};
	if (option_string(call->options, "path", &path, &call->error) != 0)
		return -1;
	json_t *list = saved_list_directory(path, &told, &call->error);
	if (list == NULL ||
	    call_return_json_text(call, json_sorted(list, "duration", true)) <
		    0)
		return -1;
	return call_return_json(call, report_to_json(&told)) < 0 ? -1 : 2;
}

static int
read_report(struct call *call, struct profile *profile)
{
	const char *path = "";
	bool is_json = false;
	struct buffer *file = &call->text;
	struct error *error = &call->error;
	if (option_string(call->options, "path", &path, error) != 0 ||
	    option_boolean(call->options, "is_json", &is_json, error) != 0 ||
	    file_read_input(path, COMMAND_READ_SIZE_MAX, file, error) != 0)
		return -1;
	if (is_json) {
		profile->jit =
			jit_report_parse(buffer_text(file), file->size, error);
		return profile->jit != NULL ? 0 : -1;
	}
	if (profile_read(buffer_text(file), file->size, COMMAND_READ_SIZE_MAX,
			 profile, error) != 0)
		return -1;
	if (profile->jit == NULL)
		return error_set(
			error, ENOENT,
			"it has no report of the compiler; that takes a pprof "
			"file from 'ljprof run --jit', or from a server that "
			"has called ljprof.jit.start()");
	return 0;
}

/** The report of a profile or a server, as text and table. */
static int
run_read_jit(struct call *call)
{
	struct profile profile;
	profile_create(&profile);
	int status = read_report(call, &profile);
	json_t *json = status == 0 ? jit_report_to_json(profile.jit) : NULL;
	profile_destroy(&profile);
	if (status != 0)
		return -1;
	buffer_destroy(&call->text);
	json_write(&call->text, json,
		   JSON_INDENT(2) | JSON_REAL_PRECISION(15) | JSON_ENSURE_ASCII,
		   false);
	if (buffer_check(&call->text, &call->error) != 0) {
		json_decref(json);
		return -1;
	}
	call_return_text(call);
	return call_return_json(call, json) < 0 ? -1 : 2;
}

const struct binding file_bindings[] = {
	{"convert", .run = run_convert},
	{"load_profile", .run = run_load_profile},
	{"parse_json", .run = run_parse_json},
	{"keep_file", .run = run_keep_file},
	{"open_history", .run = run_open_history},
	{"list_requests", .run = run_list_requests},
	{"read_jit", .run = run_read_jit},
	{0},
};
