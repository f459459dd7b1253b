/* Checks users' options. Any thread. */
#include "base/options.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/util.h"

enum { SHOWN_MAX = 60, NUMBER_TEXT_MAX = 40 };

static void
append_quoted(struct buffer *out, const char *bytes, size_t size)
{
	buffer_putc(out, '\'');
	text_append_clean(out, bytes, MIN(size, SHOWN_MAX));
	buffer_puts(out, size > SHOWN_MAX ? "...'" : "'");
}

static void
append_value(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		append_quoted(out, json_string_value(value),
			      json_string_length(value));
	else if (json_is_number(value))
		buffer_printf(out, "%.15g", json_number_value(value));
	else if (json_is_boolean(value))
		buffer_puts(out, json_is_true(value) ? "true" : "false");
	else
		buffer_puts(out, json_is_null(value) ? "null" : "a table");
}

int
option_refuse(struct options options, const char *name, const char *allowed,
	      struct error *error)
{
	struct buffer shown = {0};
	append_value(&shown, json_object_get(options.values, name));
	error_set(error, EINVAL, "option '%s' is %s, but must be %s", name,
		  buffer_text(&shown), allowed);
	buffer_destroy(&shown);
	return -1;
}

static void
append_list(struct buffer *out, const char *const *items, int count)
{
	for (int i = 0; i < count; i++)
		buffer_printf(out, "%s%s", i > 0 ? ", " : "", items[i]);
}

int
options_check_known(struct options options, const char *const *known,
		    struct error *error)
{
	json_t *values = (json_t *)options.values;
	for (void *at = json_object_iter(values); at != NULL;
	     at = json_object_iter_next(values, at)) {
		const char *name = json_object_iter_key(at);
		int index = 0;
		while (known[index] != NULL && strcmp(known[index], name) != 0)
			index++;
		if (known[index] != NULL)
			continue;
		struct buffer text = {0};
		append_quoted(&text, name, strlen(name));
		buffer_puts(&text, index > 0 ? "; the options are "
					     : "; there are no options");
		append_list(&text, known, index);
		error_set(error, EINVAL, "unknown option %s",
			  buffer_text(&text));
		buffer_destroy(&text);
		return -1;
	}
	return 0;
}

/** NULL unless the value is a string that C can hold. */
static const char *
plain_string(const json_t *value)
{
	const char *text = json_string_value(value);
	return text != NULL && strlen(text) == json_string_length(value) ? text
									 : NULL;
}

/** Text goes through jansson, which ignores the host's locale. */
static bool
read_number(struct options options, const json_t *value, double *number)
{
	const char *text = options.is_text ? plain_string(value) : NULL;
	if (text == NULL || strlen(text) > NUMBER_TEXT_MAX) {
		*number = json_number_value(value);
		return json_is_number(value);
	}
	json_t *parsed = json_loads(
		text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
	bool is_number = json_is_number(parsed);
	*number = json_number_value(parsed);
	json_decref(parsed);
	/* JSON has no `.5`. */
	bool is_negative = *text == '-';
	struct decimal decimal;
	if (is_number ||
	    !decimal_parse(text + is_negative, text + strlen(text), &decimal))
		return is_number;
	*number = is_negative ? -decimal.value : decimal.value;
	return true;
}

static int
option_in_range(struct options options, const char *name, double min,
		double max, bool is_whole, double *value, struct error *error)
{
	const json_t *given = json_object_get(options.values, name);
	if (given == NULL)
		return 0;
	double number;
	if (read_number(options, given, &number) && number >= min &&
	    number <= max && (!is_whole || number == (double)(int64_t)number)) {
		*value = number;
		return 0;
	}
	char allowed[96];
	snprintf(allowed, sizeof(allowed), "a %snumber from %.15g to %.15g",
		 is_whole ? "whole " : "", min, max);
	return option_refuse(options, name, allowed, error);
}

int
option_number(struct options options, const char *name, double min, double max,
	      double *value, struct error *error)
{
	return option_in_range(options, name, min, max, false, value, error);
}

int
option_duration(struct options options, const char *name, int64_t unit_ns,
		double min, double max, double *value, struct error *error)
{
	const char *text = plain_string(json_object_get(options.values, name));
	int64_t ns;
	if (text != NULL && duration_parse(text, &ns)) {
		double number = (double)ns / (double)unit_ns;
		if (number >= min && number <= max) {
			*value = number;
			return 0;
		}
	} else if (option_number(options, name, min, max, value, error) == 0) {
		return 0;
	}
	char allowed[160];
	snprintf(allowed, sizeof(allowed),
		 "a number from %.15g to %.15g (%s), or a duration in that "
		 "range such as 2s",
		 min, max, unit_ns == NS_PER_MS ? "milliseconds" : "seconds");
	return option_refuse(options, name, allowed, error);
}

int
option_integer(struct options options, const char *name, int64_t min,
	       int64_t max, int64_t *value, struct error *error)
{
	double number = (double)*value;
	if (option_in_range(options, name, (double)min, (double)max, true,
			    &number, error) != 0)
		return -1;
	*value = (int64_t)number;
	return 0;
}

int
option_string(struct options options, const char *name, const char **value,
	      struct error *error)
{
	const json_t *given = json_object_get(options.values, name);
	if (given == NULL)
		return 0;
	const char *text = plain_string(given);
	if (text == NULL || *text == '\0')
		return option_refuse(
			options, name,
			"a string that is not empty and has no NUL", error);
	*value = text;
	return 0;
}

int
option_boolean(struct options options, const char *name, bool *value,
	       struct error *error)
{
	const json_t *given = json_object_get(options.values, name);
	if (given == NULL)
		return 0;
	if (!json_is_boolean(given))
		return option_refuse(options, name, "true or false", error);
	*value = json_is_true(given);
	return 0;
}

int
option_choice(struct options options, const char *name,
	      const char *const *choices, int count, int *value,
	      struct error *error)
{
	const json_t *given = json_object_get(options.values, name);
	if (given == NULL)
		return 0;
	const char *text = plain_string(given);
	for (int i = 0; text != NULL && i < count; i++) {
		if (strcasecmp(text, choices[i]) == 0) {
			*value = i;
			return 0;
		}
	}
	struct buffer allowed = {0};
	buffer_puts(&allowed, count > 1 ? "one of " : "");
	append_list(&allowed, choices, count);
	option_refuse(options, name, buffer_text(&allowed), error);
	buffer_destroy(&allowed);
	return -1;
}

int
option_switch(struct options options, const char *name, bool *value,
	      struct error *error)
{
	static const char *const texts[] = {"false", "true", "0", "1"};
	/* A group passes a JSON body on as if it were text. */
	if (!options.is_text ||
	    json_is_boolean(json_object_get(options.values, name)))
		return option_boolean(options, name, value, error);
	int choice = *value;
	int status = option_choice(options, name, texts, lengthof(texts),
				   &choice, error);
	*value = choice % 2;
	return status;
}
