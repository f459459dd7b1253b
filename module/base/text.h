/* Makes users' bytes fit to show, and reads them. Any thread. */
#pragma once

#include "base/buffer.h"

/**
 * Appends valid UTF-8 on one line: a control character becomes a space and
 * a byte that is not UTF-8 becomes U+FFFD.
 */
void
text_append_clean(struct buffer *out, const char *bytes, size_t size);

/**
 * Appends clean text as a quoted JSON string that is also safe inside a
 * <script> element. For output too large to build as a tree first.
 */
void
text_append_json(struct buffer *out, const char *clean_text);

bool
text_starts_with(const char *text, const char *prefix);

bool
text_ends_with(const char *text, const char *suffix);

/** What follows the last slash. Signal-safe. */
static inline const char *
text_basename(const char *path)
{
	const char *name = path;
	for (; *path != '\0'; path++) {
		if (*path == '/')
			name = path + 1;
	}
	return name;
}

struct decimal {
	double value;
	/** How many digits its fraction has, without trailing zeros. */
	int decimals;
};

/** False unless it is all like 12, 12.5 or 1.25e+06. strtod() has a locale. */
bool
decimal_parse(const char *start, const char *end, struct decimal *number);

/** Numbers with units from `ns` to `d`: `10ms`, `.5s`, `-1h30m`. */
bool
duration_parse(const char *text, int64_t *ns);

/**
 * RFC 3339, to nanoseconds since the Unix epoch. Without an offset it is local
 * time. The seconds or the whole time of day may be left out. So may the date,
 * which then is the last that gives a time up to `latest_ns`.
 */
bool
time_parse(const char *text, int64_t latest_ns, int64_t *ns);
