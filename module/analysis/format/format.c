/* The list of formats. Any thread. */
#include "analysis/format/format.h"

#include <errno.h>
#include <string.h>

#include "analysis/format/sysprof.h"
#include "base/text.h"
#include "base/util.h"

#define BINARY "application/octet-stream"
#define JSON "application/json"
#define TEXT(subtype) "text/" subtype "; charset=utf-8"

const struct format formats[] = {
	{"pprof", BINARY, {".pb.gz", ".pprof"}, pprof_write},
	{"sysprof", BINARY, {".bin"}, sysprof_write},
	{"folded", TEXT("plain"), {".folded", ".txt"}, folded_write},
	{"speedscope", JSON, {".speedscope.json"}, speedscope_write},
	{"html", TEXT("html"), {".html"}, html_write},
	{"svg", "image/svg+xml", {".svg"}, svg_write},
	{0},
};

const struct format format_viewer_data = {
	"data", JSON, {NULL}, viewer_data_write};

const struct format format_timed_pprof = {
	"pprof-timed", BINARY, {".pb.gz"}, pprof_write_timed};

static void
list_append(struct buffer *list, const char *item)
{
	buffer_printf(list, "%s%s", list->size > 0 ? ", " : "", item);
}

const struct format *
format_by_name(const char *name, struct error *error)
{
	if (name == NULL)
		return formats;
	for (const struct format *at = formats; at->name != NULL; at++) {
		if (strcmp(name, at->name) == 0)
			return at;
	}
	if (strcmp(name, format_viewer_data.name) == 0)
		return &format_viewer_data;
	if (strcmp(name, format_timed_pprof.name) == 0)
		return &format_timed_pprof;
	struct buffer names = {0};
	for (const struct format *at = formats; at->name != NULL; at++)
		list_append(&names, at->name);
	error_set(error, EINVAL,
		  "option 'format' is '%.60s', but must be one of %s", name,
		  buffer_text(&names));
	buffer_destroy(&names);
	return NULL;
}

static const struct format *
format_by_path(const char *path, struct error *error)
{
	struct buffer known = {0};
	for (const struct format *at = formats; at->name != NULL; at++) {
		for (size_t i = 0;
		     i < lengthof(at->extensions) && at->extensions[i] != NULL;
		     i++) {
			if (text_ends_with(path, at->extensions[i])) {
				buffer_destroy(&known);
				return at;
			}
			list_append(&known, at->extensions[i]);
		}
	}
	error_set(error, EINVAL,
		  "option 'path' is '%.500s', but without a 'format' it must "
		  "end in one of %s",
		  path, buffer_text(&known));
	buffer_destroy(&known);
	return NULL;
}

const struct format *
format_choose(const char *name, const char *path, struct error *error)
{
	return name == NULL && path != NULL ? format_by_path(path, error)
					    : format_by_name(name, error);
}

bool
format_is_for_page(const struct format *format)
{
	return format->write == viewer_data_write ||
	       format->write == html_write;
}

int
format_write(const struct format *format, const struct profile *profile,
	     struct buffer *out, struct error *error)
{
	if (profile->failed)
		return error_out_of_memory(error);
	if (format->write == sysprof_write &&
	    report_is_foreign(&profile->report))
		return error_set(error, EINVAL,
				 "a sysprof file holds only samples of time, "
				 "not %s (%s); choose another format",
				 profile->report.type, profile->report.unit);
	format->write(profile, out);
	return buffer_check(out, error);
}
