/*
 * Libraries that are loaded on first need, so that `require` stays light. Any
 * ordinary thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/**
 * Our copy of libNAME is libljprof-NAME, and its symbols have this prefix. Its
 * GNU hash is that of the empty string, so the hash tables stay right.
 */
#define BUNDLED_FILE_PREFIX "libljprof-"
#define BUNDLED_SYMBOL_PREFIX "ljprof_aweonghl_"

/** Declares a pointer with the name and the type of a library's function. */
#define LIBRARY_POINTER(name) __typeof__(name) *(name);

struct library_function {
	const char *name;
	/** Of the pointer to fill in. */
	void *address;
	/** It may come from the host, or stay NULL. */
	bool is_optional;
};

struct library {
	/** The soname without `lib`, and what the user goes without. */
	const char *name, *purpose;
	const struct library_function *functions;
	size_t function_count;
	_Atomic bool is_loaded;
};

/**
 * Fills in the pointers, once and for good. Fails with a shortage or ELIBACC,
 * and the next call tries again.
 */
int
library_load(struct library *library, struct error *error);

/** After a failed dlopen(), which sets no errno: what is lacking, or 0. */
int
library_shortage(void);
