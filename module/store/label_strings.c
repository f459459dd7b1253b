/* Numbers the texts of labels. Any thread. */
#include "store/label_strings.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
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
label_strings_lock(void)
{
	pthread_mutex_lock(&lock);
}

void
label_strings_unlock(void)
{
	pthread_mutex_unlock(&lock);
}
