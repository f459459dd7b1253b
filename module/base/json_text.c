/* Builds jansson values. Any thread. */
#include "base/json_text.h"

#include <string.h>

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
