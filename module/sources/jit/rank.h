/* Joins the sites with samples, and says what is wrong. Any thread. */
#pragma once

#include "analysis/profile/profile.h"
#include "sources/jit/recorder.h"

/**
 * `profile` may be NULL or empty. Changes the findings, and may read source
 * files. For memory_free(), or NULL for no memory.
 */
struct jit_report *
jit_rank(struct findings *findings, const struct profile *profile);
