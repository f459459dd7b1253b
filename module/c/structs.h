/* Carries the structs of ljprof.h to options and from reports. Any thread. */
#pragma once

#include <ljprof.h>

#include "base/error.h"
#include "profile/report.h"

/* These two give the options as Lua would, or NULL on failure. */

json_t *
start_options_from_c(const struct ljprof_options *given, struct error *error);

json_t *
serve_options_from_c(const struct ljprof_serve_options *given,
		     struct error *error);

int
counters_to_c(const struct report *report, struct ljprof_counters *counters,
	      struct error *error);
