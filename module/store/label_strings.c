/* Numbers the texts of labels. Any thread. */
#include "store/label_strings.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "base/text.h"
#include "base/util.h"

struct value {
	uint64_t hash;
	char *text;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct key {
	const char *text;
	struct table values;
} keys[LABEL_KEYS_MAX] = {[LABEL_FIBER_NUMBER] = {.text = LABEL_KEY_FIBER}};

#define PROBLEM_PREFIX "a label was not set as given: "

static struct {
	_Atomic int64_t time_ns;
	char text[WARNING_SIZE_MAX];
} problem;

static int
intern_key(const char *text, struct error *error)
{
	for (int key = LABEL_FIBER_NUMBER; key < LABEL_KEYS_MAX; key++) {
		if (keys[key].text == NULL)
			keys[key].text = strndup(text, LABEL_TEXT_MAX);
		if (keys[key].text == NULL)
			return error_out_of_memory(error);
		if (strncmp(keys[key].text, text, LABEL_TEXT_MAX) == 0)
			return key;
	}
	return error_set(
		error, EINVAL,
		"label '%.60s' is one key too many; a process may use %d", text,
		LABEL_KEYS_MAX - 1 - LABEL_FIBER_NUMBER);
}

/** A lack of memory is an overflow too. */
static unsigned
intern_value(struct table *values, const char *text)
{
	if (values->row_size == 0)
		*values = TABLE_OF(uint64_t, struct value);
	uint64_t hash = hash_bytes(0, text, strnlen(text, LABEL_TEXT_MAX));
	for (uint32_t id; (id = table_find(values, &hash)) != 0; hash++) {
		const struct value *known = table_row(values, id);
		if (strncmp(known->text, text, LABEL_TEXT_MAX) == 0)
			return id;
	}
	char *copy = values->count < LABEL_OVERFLOW - 1
			     ? strndup(text, LABEL_TEXT_MAX)
			     : NULL;
	uint32_t id = copy != NULL ? table_intern(values, &hash) : 0;
	if (id == 0) {
		free(copy);
		return LABEL_OVERFLOW;
	}
	((struct value *)table_row(values, id))->text = copy;
	return id;
}

int
label_intern(const char *key, const char *value, struct error *error)
{
	pthread_mutex_lock(&lock);
	int number = intern_key(key, error), pair = -1;
	if (number >= 0)
		pair = number << LABEL_VALUE_BITS |
		       (*value != '\0'
				? (int)intern_value(&keys[number].values, value)
				: 0);
	pthread_mutex_unlock(&lock);
	return pair;
}

const char *
label_key_text(label_pair pair)
{
	pthread_mutex_lock(&lock);
	const char *text = keys[label_key_of(pair)].text;
	pthread_mutex_unlock(&lock);
	return text;
}

const char *
label_value_text(label_pair pair)
{
	if (label_value_of(pair) == LABEL_OVERFLOW)
		return LABEL_OVERFLOW_TEXT;
	pthread_mutex_lock(&lock);
	const struct value *value = table_row(&keys[label_key_of(pair)].values,
					      label_value_of(pair));
	const char *text = value->text;
	pthread_mutex_unlock(&lock);
	return text;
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
