/* Opens a saved profile of any format, known by its content. Any thread. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** The size of a file, also once it is unpacked. */
enum { READ_SIZE_MAX = 32 << 20 };

/** Fills a new profile. Destroy it in either case. */
int
profile_read(const void *bytes, size_t size, struct profile *profile,
	     struct error *error);
