/* Builds jansson values. Any thread. */
#include "base/json_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "base/text.h"

json_t *
json_clean_text(const char *text)
{
	struct buffer clean = {0};
	text_append_clean(&clean, text, strlen(text));
	json_t *json = clean.failed ? NULL : json_string(buffer_text(&clean));
	buffer_destroy(&clean);
	return json;
}

json_t *
json_with(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

json_t *
json_with_item(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

json_t *
json_with_items(json_t *array, json_t *items)
{
	if (!json_is_array(items))
		return json_with_item(array, items);
	for (size_t i = 0; i < json_array_size(items); i++)
		array = json_with_item(array,
				       json_incref(json_array_get(items, i)));
	json_decref(items);
	return array;
}

bool
json_has_integer(const json_t *array, json_int_t value)
{
	for (size_t i = 0; i < json_array_size(array); i++) {
		if (json_integer_value(json_array_get(array, i)) == value)
			return true;
	}
	return false;
}

static int
append_text(const char *text, size_t size, void *out)
{
	buffer_append(out, text, size);
	return 0;
}

/** Turns 5.5e-6 into 0.0000055. Returns the end of the number. */
static const char *
copy_number(struct buffer *out, const char *number)
{
	const char *end = number + strspn(number, "0123456789.");
	if (!text_starts_with(end, "e-")) {
		buffer_append(out, number, end - number);
		return end;
	}
	char *rest;
	buffer_puts(out, "0.");
	for (long zeros = strtol(end + 2, &rest, 10) - 1; zeros > 0; zeros--)
		buffer_putc(out, '0');
	for (; number < end; number++) {
		if (*number != '.')
			buffer_putc(out, *number);
	}
	return rest;
}

void
json_write(struct buffer *out, const json_t *value, size_t flags,
	   bool is_for_page)
{
	struct buffer text = {0};
	if (json_dump_callback(value, append_text, &text,
			       flags | JSON_REAL_PRECISION(15)) != 0 ||
	    text.failed)
		out->failed = true;
	bool is_in_string = false, is_escaped = false;
	for (const char *at = buffer_text(&text); *at != '\0';) {
		if (!is_in_string && *at >= '0' && *at <= '9') {
			at = copy_number(out, at);
			continue;
		}
		is_in_string ^= *at == '"' && !is_escaped;
		is_escaped = *at == '\\' && !is_escaped;
		if (is_for_page && *at == '<')
			buffer_puts(out, "\\u003c");
		else
			buffer_putc(out, *at);
		at++;
	}
	buffer_destroy(&text);
}

struct keyed_item {
	double key;
	json_t *item;
};

static int
compare_keys(const void *left, const void *right)
{
	const struct keyed_item *a = left, *b = right;
	return (a->key > b->key) - (a->key < b->key);
}

json_t *
json_sorted(json_t *array, const char *key, bool is_descending)
{
	size_t count = json_array_size(array);
	struct keyed_item *items =
		array != NULL ? memory_new(count, sizeof(*items)) : NULL;
	json_t *sorted = items != NULL ? json_array() : NULL;
	for (size_t i = 0; sorted != NULL && i < count; i++) {
		json_t *item = json_array_get(array, i);
		double number = json_number_at(item, key);
		items[i] = (struct keyed_item){is_descending ? -number : number,
					       item};
	}
	if (sorted != NULL)
		sort(items, count, sizeof(*items), compare_keys);
	for (size_t i = 0; sorted != NULL && i < count; i++)
		sorted = json_with_item(sorted, json_incref(items[i].item));
	memory_free(items);
	json_decref(array);
	return sorted;
}
