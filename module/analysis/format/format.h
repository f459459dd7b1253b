/* The formats in which a profile can be saved. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"

/** Appends the file. When memory runs out, `out` is marked failed. */
typedef void
format_writer(const struct profile *profile, struct buffer *out);

format_writer pprof_write, folded_write, speedscope_write, svg_write;

/** In folded text, the comment that goes on with `TYPE (UNIT)`. */
#define FOLDED_TYPE_COMMENT "# counts: "

/** Keeps the time of each sample, as a label, so that nothing is lost. */
format_writer pprof_write_timed;

struct format {
	const char *name;
	const char *content_type;
	/** The usual one first. With none, it is not offered as a download. */
	const char *extensions[2];
	format_writer *write;
};

/** The default comes first, and a NULL name ends the list. */
extern const struct format formats[];

/** Not in that list: they carry a profile to the viewer or another ljprof. */
extern const struct format format_viewer_data, format_timed_pprof;

/** NULL means the default. The error lists the names. */
const struct format *
format_by_name(const char *name, struct error *error);

/** By the name, or else by the extension of the path. Either may be NULL. */
const struct format *
format_choose(const char *name, const char *path, struct error *error);

/** Whether it holds all that the viewer shows. */
bool
format_is_for_page(const struct format *format);

static inline bool
format_holds_times(const struct format *format)
{
	return format == &format_timed_pprof || format_is_for_page(format);
}

int
format_write(const struct format *format, const struct profile *profile,
	     struct buffer *out, struct error *error);

/** The viewer with its body left open, as a string. The build writes it. */
extern const unsigned char html_page_head[];

/**
 * The report and the profile's tables as JSON, an array for each column;
 * web/profile.js describes them. The text is safe inside a <script> element.
 */
format_writer viewer_data_write;

/** The page and that JSON, in one file for offline use. */
format_writer html_write;
