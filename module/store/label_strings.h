/*
 * Numbers the keys and values of labels, for the life of the process. Any
 * thread, but not a signal handler.
 */
#pragma once

#include "base/error.h"
#include "labels/pair.h"
#include "profile/report.h"

enum { LABEL_TEXT_MAX = 128 };

/** Both texts are cut to LABEL_TEXT_MAX bytes. Returns the pair, or -1. */
int
label_intern(const char *key, const char *value, struct error *error);

/* The texts of a pair that has a value. They are never freed. */

const char *
label_key_text(label_pair pair);

const char *
label_value_text(label_pair pair);

/** Notes why a label could not be set, without waiting for any profile. */
void
label_note_problem(const char *text);

/** Warns of the latest problem since then, unless the report has one. */
void
label_report_problem(struct report *report, int64_t since_ns);

/** Held across a fork, whose child keeps the labels that its VM knows. */
void
label_strings_lock(void);

void
label_strings_unlock(void);
