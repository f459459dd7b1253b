/*
 * A name found in any source text is a part of it. The input is three bytes of
 * settings, a line with the caller's name for the function, and the source.
 */
#include "base/memory.h"
#include "fuzz.h"
#include "session/symbols/lua_names.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	struct function_origin origin = {.chunk = "@fuzz.lua"};
	struct source_cache cache = {.chunk = "@fuzz.lua"};
	origin.first_line = 1 + input_number(&input, 1) % 2;
	origin.line_count = input_number(&input, 1) % 2;
	origin.variables[0] = origin.line_count * variable_hash("a", 1);
	cache.is_trusted = input_number(&input, 1) % 2;
	struct input caller = input_until(&input, '\n');
	char *caller_name = strndup((const char *)caller.next,
				    MIN(caller.left, FUNCTION_NAME_MAX - 1));
	/* With no room to spare, so that a read past the end is seen. */
	cache.text.size = strnlen((const char *)input.next, input.left);
	cache.text.data = memory_new(cache.text.size + 1, 1);
	memcpy(cache.text.data, input.next, cache.text.size);

	char name[FUNCTION_NAME_MAX];
	if (lua_name_from_source(&cache, &origin, caller_name, name)) {
		REQUIRE(strstr(cache.text.data, name) != NULL);
		REQUIRE(strchr(name, '\n') == NULL);
		REQUIRE(cache.is_trusted || *caller_name != '\0');
	}
	free(caller_name);
	source_cache_destroy(&cache);

	struct lua_label label;
	snprintf(origin.chunk, sizeof(origin.chunk), "%.*s", (int)input.left,
		 (const char *)input.next);
	lua_label_init(&label, &origin, "");
	REQUIRE(strlen(label.file) < sizeof(label.file));
	return 0;
}
