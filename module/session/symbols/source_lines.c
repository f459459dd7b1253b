/* Adds the text of the sampled lines to a profile. Any thread. */
#include "session/symbols/source_lines.h"

#include <string.h>

#include "base/memory.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/util.h"
#include "session/symbols/source_file.h"

enum { LINE_SHOWN_MAX = 200 };

struct place {
	uint32_t file, line, frame;
};

static int
compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;
	if (a->file != b->file)
		return a->file < b->file ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

/** Takes the places of one file, in order of their lines. */
static void
add_file(struct profile *profile, const struct place *places, size_t count)
{
	struct buffer text = {0};
	bool is_unchanged = true;
	/* A chunk may be given any name, so show only what is plainly Lua. */
	const char *path = profile_string(profile, places->file);
	if (!text_ends_with(path, ".lua") ||
	    !source_file_read(path, &text, &is_unchanged))
		count = 0;
	profile->has_changed_source |= !is_unchanged;
	profile->failed |= text.failed;
	const char *line = buffer_text(&text);
	for (uint32_t i = 0, number = 1; i < count; i++) {
		line = source_find_line(line, places[i].line - number + 1);
		number = places[i].line;
		profile->line_texts[places[i].frame] = profile_add_string(
			profile, line,
			MIN(strcspn(line, "\r\n"), LINE_SHOWN_MAX));
	}
	buffer_destroy(&text);
}

void
profile_add_source_lines(struct profile *profile)
{
	profile->line_texts =
		memory_new(profile->frames.count + 1, sizeof(uint32_t));
	struct place *places =
		memory_new(profile->frames.count + 1, sizeof(*places));
	if (profile->line_texts == NULL || places == NULL) {
		profile->failed = true;
		memory_free(places);
		return;
	}
	size_t count = 0;
	for (uint32_t id = 1; id <= profile->frames.count; id++) {
		const struct profile_frame *frame = profile_frame(profile, id);
		const struct profile_function *function =
			profile_function(profile, frame->function);
		if (function->kind == FUNCTION_LUA && frame->line > 0)
			places[count++] =
				(struct place){function->file, frame->line, id};
	}
	sort(places, count, sizeof(*places), compare_places);
	for (size_t first = 0, end = 1; end <= count; end++) {
		if (end < count && places[end].file == places[first].file)
			continue;
		add_file(profile, &places[first], end - first);
		first = end;
	}
	memory_free(places);
}
