/* Numbers the texts of labels. Any thread. */
#include "session/store/label_strings.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/os/lock.h"
#include "base/pages.h"
#include "base/text.h"
#include "base/util.h"

enum { SLOT_COUNT = 2 << LABEL_VALUE_BITS };

/** From pages, since the collector must not take an arena of malloc(). */
struct key {
	char text[LABEL_TEXT_MAX + 1];
	uint16_t count, latest, slots[SLOT_COUNT];
	struct value {
		/** Empty while the number is free. */
		char text[LABEL_TEXT_MAX + 1];
		bool is_for_vm;
		int64_t added_ns;
		struct label_use use;
	} values[LABEL_OVERFLOW + 1];
};

static struct lock lock = LOCK_INITIALIZER(LOCK_LABEL_STRINGS);
static struct key *keys[LABEL_KEYS_MAX + LABEL_HOST_KEYS_MAX];

const char *const host_key_names[HOST_KEY_COUNT] = {
	LABEL_KEY_FIBER, "location", "phase", "procedure", "thread", "worker"};

static bool
is_same(const char *kept, const char *text)
{
	return strncmp(kept, text, LABEL_TEXT_MAX) == 0;
}

#define PROBLEM_PREFIX "a label was not set as given: "

static struct {
	_Atomic int64_t time_ns;
	char text[WARNING_SIZE_MAX];
} problem;

/** Gives the number to that text, unless it is taken. False for no memory. */
static bool
open_key(int number, const char *text)
{
	if (keys[number] == NULL &&
	    (keys[number] = pages_map(sizeof(struct key))) != NULL)
		memcpy(keys[number]->text, text, strnlen(text, LABEL_TEXT_MAX));
	return keys[number] != NULL;
}

static int
intern_key(const char *text, struct error *error)
{
	int number = LABEL_FIBER_NUMBER + !is_same(LABEL_KEY_FIBER, text);
	for (; number < LABEL_KEYS_MAX; number++) {
		if (!open_key(number, text))
			return error_out_of_memory(error);
		if (is_same(keys[number]->text, text))
			return number;
	}
	return error_set(
		error, EINVAL,
		"label '%.60s' is one key too many; a process may use %d", text,
		LABEL_KEYS_MAX - 1 - LABEL_FIBER_NUMBER);
}

static uint16_t *
slot_of(struct key *key, const char *text)
{
	uint32_t at =
		hash_bytes(0, text, strnlen(text, LABEL_TEXT_MAX)) % SLOT_COUNT;
	while (key->slots[at] != 0 &&
	       !is_same(key->values[key->slots[at]].text, text))
		at = (at + 1) % SLOT_COUNT;
	return &key->slots[at];
}

static bool
is_full(const struct key *key)
{
	return key->count == LABEL_OVERFLOW - 1;
}

static int
intern_value(struct key *key, const char *text, bool is_for_vm)
{
	uint16_t *slot = slot_of(key, text);
	if (*slot == 0 && is_full(key))
		return LABEL_OVERFLOW;
	if (*slot == 0) {
		do
			key->latest = key->latest % (LABEL_OVERFLOW - 1) + 1;
		while (key->values[key->latest].text[0] != '\0');
		struct value *value = &key->values[key->latest];
		memcpy(value->text, text, strnlen(text, LABEL_TEXT_MAX));
		value->added_ns = clock_ns(CLOCK_MONOTONIC);
		*slot = key->latest;
		key->count++;
	}
	key->values[*slot].is_for_vm |= is_for_vm;
	return *slot;
}

int
label_intern(const char *key, const char *value, struct error *error)
{
	lock_take(&lock);
	int number = intern_key(key, error), pair = -1;
	if (number >= 0)
		pair = number << LABEL_VALUE_BITS |
		       (*value != '\0' ? intern_value(keys[number], value, true)

				       : 0);
	lock_release(&lock);
	return pair;
}

int
label_intern_for_host(enum host_key key, const char *value)
{
	int number = key == HOST_FIBER ? LABEL_FIBER_NUMBER
				       : LABEL_KEYS_MAX + (int)key,
	    pair = -1;
	lock_take(&lock);
	if (open_key(number, host_key_names[key]))
		pair = number << LABEL_VALUE_BITS |
		       intern_value(keys[number], value, false);
	lock_release(&lock);
	return pair;
}

struct label_use *
label_use_of(label_pair pair)
{
	return &keys[label_key_of(pair)]->values[label_value_of(pair)].use;
}

bool
label_recycle(const struct pair_set *in_vm, label_test *is_kept, void *context)
{
	int64_t recently = clock_ns(CLOCK_MONOTONIC) - LABEL_RECYCLE_NS;
	bool has_freed = false;
	lock_take(&lock);
	for (int number = 0; number < (int)lengthof(keys); number++) {
		struct key *key = keys[number];
		if (key == NULL || !is_full(key))
			continue;
		memset(key->slots, 0, sizeof(key->slots));
		for (int id = 1; id < LABEL_OVERFLOW; id++) {
			struct value *value = &key->values[id];
			bool is_in_vm =
				in_vm != NULL && number < LABEL_KEYS_MAX
					? pair_set_has(
						  in_vm,
						  number << LABEL_VALUE_BITS |
							  id)
					: value->is_for_vm;
			if (is_in_vm || value->added_ns > recently ||
			    is_kept(context, &value->use)) {
				*slot_of(key, value->text) = id;
			} else {
				*value = (struct value){0};
				key->count--;
				has_freed = true;
			}
		}
	}
	lock_release(&lock);
	return has_freed;
}

const char *
label_key_text(label_pair pair)
{
	return keys[label_key_of(pair)]->text;
}

const char *
label_value_text(label_pair pair)
{
	return label_value_of(pair) == LABEL_OVERFLOW
		       ? LABEL_OVERFLOW_TEXT
		       : keys[label_key_of(pair)]
				 ->values[label_value_of(pair)]
				 .text;
}

void
label_note_problem(const char *text)
{
	lock_take(&lock);
	snprintf(problem.text, sizeof(problem.text), "%s", text);
	problem.time_ns = clock_ns(CLOCK_MONOTONIC);
	lock_release(&lock);
}

void
label_report_problem(struct report *report, int64_t since_ns)
{
	if (problem.time_ns <= since_ns)
		return;
	for (int i = 0; i < report->warning_count; i++) {
		if (text_starts_with(report->warnings[i], PROBLEM_PREFIX))
			return;
	}
	lock_take(&lock);
	report_warn(report, PROBLEM_PREFIX "%s", problem.text);
	lock_release(&lock);
}

void
label_strings_lock(void)
{
	lock_take(&lock);
}

void
label_strings_unlock(void)
{
	lock_release(&lock);
}
