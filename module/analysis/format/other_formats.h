/* Knows the files that users may take for ones that we read. Any thread. */
#pragma once

#include <stddef.h>

/** Such as "a zip archive", or NULL. Only for a file that no reader takes. */
const char *
other_format_name(const char *bytes, size_t size);
