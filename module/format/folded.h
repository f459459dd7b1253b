/* Folded text, `outer;inner count` a line. Any thread. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

void
folded_write(const struct profile *profile, struct buffer *out);

/** Adds the lines of a text, in UTF-8 or UTF-16, to a new profile. */
int
folded_read(const void *bytes, size_t size, struct profile *profile,
	    struct error *error);

/** By its byte order mark, or by the zero bytes of its first characters. */
bool
folded_is_utf16(const unsigned char *bytes, size_t size);
