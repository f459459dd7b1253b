/* The files of web/, which the build puts inside the module. Any thread. */
#pragma once

#include <stddef.h>

struct asset {
	/** As in a URL: `/main.js`. The viewer itself is `/`. */
	const char *path;
	const char *content_type;
	const unsigned char *bytes;
	size_t size;
};

/** Written by cmake/embed_web.cmake. A NULL path ends the list. */
extern const struct asset assets[];
