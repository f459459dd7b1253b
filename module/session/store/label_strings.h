/*
 * Numbers the keys of labels for the life of the process, and their values for
 * as long as they are in use. Any thread, but not a signal handler.
 */
#pragma once

#include "analysis/profile/report.h"
#include "base/clock.h"
#include "base/error.h"
#include "reading/hosts/host.h"
#include "reading/labels/pair.h"

enum { LABEL_TEXT_MAX = 128 };

/** A value keeps its place at least this long. */
#define LABEL_RECYCLE_NS NS_PER_SECOND

/**
 * Both texts are cut to LABEL_TEXT_MAX bytes. Returns the pair, or -1. A VM
 * remembers the pairs that it gets, until it asks for recycling.
 */
int
label_intern(const char *key, const char *value, struct error *error);

extern const char *const host_key_names[HOST_KEY_COUNT];

/** Likewise, for a value that a sample has brought from the host. */
int
label_intern_for_host(enum host_key key, const char *value);

/** When a value was first and last sampled. Both are 0 before that. */
struct label_use {
	int64_t first_ns, last_ns;
};

/** Of a pair that has a value. Under the store's lock. */
struct label_use *
label_use_of(label_pair pair);

typedef bool
label_test(void *context, const struct label_use *use);

/**
 * Frees the values of full keys that are not new, not `is_kept`, and not in
 * `in_vm`, where NULL stands for all that a VM has got. Returns whether there
 * were any. Under the store's lock.
 */
bool
label_recycle(const struct pair_set *in_vm, label_test *is_kept, void *context);

/* The texts of a pair that has a value. They last while a sample has it. */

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
