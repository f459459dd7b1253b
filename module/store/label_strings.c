/* Numbers the texts of labels. Any thread. */
#include "store/label_strings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/text.h"
#include "base/util.h"

enum { SLOT_COUNT = 2 << LABEL_VALUE_BITS };

/** From pages, since the collector must not take an arena of malloc(). */
struct key {
	char text[LABEL_TEXT_MAX + 1];
	uint16_t count, slots[SLOT_COUNT];
	char values[LABEL_OVERFLOW][LABEL_TEXT_MAX + 1];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct key *keys[LABEL_KEYS_MAX];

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

static int
intern_key(const char *text, struct error *error)
{
	int number = LABEL_FIBER_NUMBER + !is_same(LABEL_KEY_FIBER, text);
	for (; number < LABEL_KEYS_MAX; number++) {
		if (keys[number] == NULL) {
			keys[number] = pages_map(sizeof(struct key));
			if (keys[number] == NULL)
				return error_out_of_memory(error);
			memcpy(keys[number]->text, text,
			       strnlen(text, LABEL_TEXT_MAX));
		}
		if (is_same(keys[number]->text, text))
			return number;
	}
	return error_set(
		error, EINVAL,
		"label '%.60s' is one key too many; a process may use %d", text,
		LABEL_KEYS_MAX - 1 - LABEL_FIBER_NUMBER);
}

static int
intern_value(struct key *key, const char *text)
{
	size_t size = strnlen(text, LABEL_TEXT_MAX);
	uint32_t at = hash_bytes(0, text, size) % SLOT_COUNT;
	for (; key->slots[at] != 0; at = (at + 1) % SLOT_COUNT) {
		if (is_same(key->values[key->slots[at]], text))
			return key->slots[at];
	}
	if (key->count == LABEL_OVERFLOW - 1)
		return LABEL_OVERFLOW;
	memcpy(key->values[++key->count], text, size);
	return key->slots[at] = key->count;
}

int
label_intern(const char *key, const char *value, struct error *error)
{
	pthread_mutex_lock(&lock);
	int number = intern_key(key, error), pair = -1;
	if (number >= 0)
		pair = number << LABEL_VALUE_BITS |
		       (*value != '\0' ? intern_value(keys[number], value) : 0);
	pthread_mutex_unlock(&lock);
	return pair;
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
		       : keys[label_key_of(pair)]->values[label_value_of(pair)];
}

void
label_note_problem(const char *text)
{
	pthread_mutex_lock(&lock);
	snprintf(problem.text, sizeof(problem.text), "%s", text);
	problem.time_ns = clock_ns(CLOCK_MONOTONIC);
	pthread_mutex_unlock(&lock);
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
	pthread_mutex_lock(&lock);
	report_warn(report, PROBLEM_PREFIX "%s", problem.text);
	pthread_mutex_unlock(&lock);
}

void
label_strings_lock(void)
{
	pthread_mutex_lock(&lock);
}

void
label_strings_unlock(void)
{
	pthread_mutex_unlock(&lock);
}
