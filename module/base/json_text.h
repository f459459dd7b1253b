/*
 * Builds jansson values without a check at every step: NULL, for out of
 * memory, passes through to the end. Any thread.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"

/** A string from any bytes, made valid by text_append_clean(). */
json_t *
json_clean_text(const char *text);

static inline json_t *
json_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

/** A whole number has no decimal point, so that typed clients can take it. */
static inline json_t *
json_ratio(int64_t ns, int64_t unit)
{
	return ns % unit == 0 ? json_integer(ns / unit)
			      : json_real((double)ns / (double)unit);
}

/** The member's text, or "" if it has none. */
static inline const char *
json_text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text != NULL ? text : "";
}

/** Into an array, and cut to fit. */
#define JSON_COPY_TEXT(array, object, key)                                     \
	snprintf(array, sizeof(array), "%s", json_text_at(object, key))

static inline double
json_number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/** Returns `object` with the member set. Takes over both values. */
json_t *
json_with(json_t *object, const char *key, json_t *value);

/** Returns `array` with the item appended. Takes over both values. */
json_t *
json_with_item(json_t *array, json_t *item);

/** Likewise, but an array stands for its items. */
json_t *
json_with_items(json_t *array, json_t *items);

bool
json_has_integer(const json_t *array, json_int_t value);

/** Takes over an array of objects, and sorts it by a number of theirs. */
json_t *
json_sorted(json_t *array, const char *key, bool is_descending);

/**
 * Writes a value with jansson's `flags`, but small numbers without an exponent,
 * and `<` escaped if it is to stand in a page. NULL fails the buffer.
 */
void
json_write(struct buffer *out, const json_t *value, size_t flags,
	   bool is_for_page);
