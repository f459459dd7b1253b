/* Which engine samples for a new window. Under the session's lock. */
#pragma once

#include "analysis/profile/report.h"
#include "session/sampler/sampler.h"

/**
 * Sets the report's engine, and warns of its limits. ENGINE_COUNT asks for the
 * best that can run beside the windows that are open.
 */
int
engine_choose(const struct sampler *sampler, enum profile_engine asked,
	      struct report *report, struct error *error);
