/*
 * Checks the options that users give, in Lua and over HTTP alike, as a JSON
 * object. Any thread. Errors are EINVAL and name the option, its value and
 * what is allowed.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct options {
	/** NULL stands for no options. */
	const json_t *values;
	/** From a query string or a form, where numbers come as text. */
	bool is_text;
};

/** `known` ends with NULL. */
int
options_check_known(struct options options, const char *const *known,
		    struct error *error);

/* Each of these leaves `value` as it is when the option is absent. */

int
option_number(struct options options, const char *name, double min, double max,
	      double *value, struct error *error);

/**
 * A number of units, which are NS_PER_MS or NS_PER_SECOND, or a text with a
 * unit of its own. The limits and the value are in those units.
 */
int
option_duration(struct options options, const char *name, int64_t unit_ns,
		double min, double max, double *value, struct error *error);

int
option_integer(struct options options, const char *name, int64_t min,
	       int64_t max, int64_t *value, struct error *error);

/** The string belongs to the options. It is not empty and holds no NUL. */
int
option_string(struct options options, const char *name, const char **value,
	      struct error *error);

int
option_boolean(struct options options, const char *name, bool *value,
	       struct error *error);

/** A boolean, which as text is true, false, 1 or 0. */
int
option_switch(struct options options, const char *name, bool *value,
	      struct error *error);

/** The index of the choice, in either letter case. */
int
option_choice(struct options options, const char *name,
	      const char *const *choices, int count, int *value,
	      struct error *error);

/** The error for a value that the checks above do not cover. Returns -1. */
int
option_refuse(struct options options, const char *name, const char *allowed,
	      struct error *error);
