/* Opens a saved profile of any format, known by its content. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/error.h"

/* Limits: a server's memory is not ours to fill, but a command's is. */
enum { READ_SIZE_MAX = 32 << 20, COMMAND_READ_SIZE_MAX = 500 << 20 };

/**
 * Fills a new profile; destroy it in either case. The file may unpack to
 * `limit` bytes, and the profile take twice that.
 */
int
profile_read(const void *bytes, size_t size, size_t limit,
	     struct profile *profile, struct error *error);

/** Adds the samples of an unpacked file to a new profile. */
int
pprof_read(const void *bytes, size_t size, struct profile *profile,
	   struct error *error);

/** Adds the lines of a text, in UTF-8 or UTF-16, to a new profile. */
int
folded_read(const void *bytes, size_t size, struct profile *profile,
	    struct error *error);

/** By its byte order mark, or by the zero bytes of its first characters. */
bool
folded_is_utf16(const unsigned char *bytes, size_t size);

/** Such as "a zip archive", or NULL. Only for a file that no reader takes. */
const char *
other_format_name(const char *bytes, size_t size);
