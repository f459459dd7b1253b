/* Any bytes become one line of UTF-8, as jansson judges it, or a time. */
#include <jansson.h>

#include "base/text.h"
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer clean = {0}, again = {0}, quoted = {0};
	text_append_clean(&clean, (const char *)data, size);
	const char *text = buffer_text(&clean);
	for (size_t i = 0; i < clean.size; i++)
		REQUIRE((unsigned char)text[i] >= ' ');
	text_append_clean(&again, text, clean.size);
	REQUIRE(strcmp(buffer_text(&again), text) == 0);

	text_append_json(&quoted, text);
	REQUIRE(strchr(quoted.data, '<') == NULL);
	json_t *parsed = json_loads(quoted.data, JSON_DECODE_ANY, NULL);
	REQUIRE(parsed != NULL && strcmp(json_string_value(parsed), text) == 0);
	json_decref(parsed);

	const int64_t latest = INT64_C(1800000000000000000);
	int64_t ns;
	if (time_parse(text, latest, &ns))
		REQUIRE(ns <= latest || text[4] == '-');
	if (duration_parse(text, &ns))
		REQUIRE(ns >= 0 || text[0] == '-');
	buffer_destroy(&clean);
	buffer_destroy(&again);
	buffer_destroy(&quoted);
	return 0;
}
