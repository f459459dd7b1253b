/* Finds a Lua function's name on the line that defines it. Any thread. */
#include "session/symbols/lua_names.h"

#include <stdio.h>
#include <string.h>

#include "base/os/arena.h"
#include "session/symbols/source_file.h"

struct span {
	const char *start, *end;
};

void
source_cache_destroy(struct source_cache *cache)
{
	buffer_destroy(&cache->text);
	cache->chunk[0] = '\0';
}

/** Empty past the end of the text. */
static struct span
find_line(const char *text, uint32_t number)
{
	text = source_find_line(text, number);
	return (struct span){text, strchrnul(text, '\n')};
}

static bool
is_word_byte(char byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
	       (byte >= '0' && byte <= '9') || byte == '_' ||
	       (byte & 0x80) != 0;
}

/** A name with its fields, a quoted string or one sign; empty at the end. */
static struct span
next_token(struct span *line)
{
	const char *at = line->start;
	while (at < line->end && (unsigned char)*at <= ' ')
		at++;
	struct span token = {at, at};
	if (at == line->end || (at[0] == '-' && at[1] == '-'))
		return token;
	if (*at == '"' || *at == '\'') {
		for (at++; at < line->end - 1 && *at != *token.start; at++)
			at += *at == '\\';
	} else if (is_word_byte(*at)) {
		while (is_word_byte(at[1]) ||
		       ((at[1] == '.' || at[1] == ':') && is_word_byte(at[2])))
			at++;
	}
	line->start = token.end = at < line->end ? at + 1 : line->end;
	return token;
}

static bool
span_is(struct span span, const char *text)
{
	size_t size = strlen(text);
	return (size_t)(span.end - span.start) == size &&
	       memcmp(span.start, text, size) == 0;
}

/** `before` holds the tokens ahead of `function`, the nearest first. */
static struct span
defined_name(const struct span before[3], struct span after)
{
	struct span none = {after.start, after.start};
	if (after.start < after.end && is_word_byte(*after.start))
		return after;
	if (!span_is(before[0], "=") || before[1].start == before[1].end)
		return none;
	if (is_word_byte(*before[1].start))
		return before[1];
	/* ["name"] = function */
	if (span_is(before[1], "]") && before[2].end - before[2].start > 2 &&
	    (*before[2].start == '"' || *before[2].start == '\''))
		return (struct span){before[2].start + 1, before[2].end - 1};
	return none;
}

/** Whether `Account:deposit` is what a caller knows as `deposit`. */
static bool
agrees(struct span name, const char *caller_name)
{
	const char *last = name.end;
	while (last > name.start && last[-1] != '.' && last[-1] != ':')
		last--;
	return *caller_name != '\0' &&
	       span_is((struct span){last, name.end}, caller_name);
}

static bool
line_has_end(struct span line)
{
	return memmem(line.start, line.end - line.start, "end",
		      strlen("end")) != NULL;
}

/** Whether the function's lines have the variables that its prototype has. */
static bool
has_variables(struct span text, const struct function_origin *origin)
{
	unsigned missing = 0;
	for (int i = 0; i < ORIGIN_VARIABLES; i++)
		missing |= (origin->variables[i] != 0) << i;
	for (const char *at = text.start; at < text.end && missing != 0; at++) {
		const char *word = at;
		while (at < text.end && is_word_byte(*at))
			at++;
		uint16_t hash = at > word ? variable_hash(word, at - word) : 0;
		for (int i = 0; i < ORIGIN_VARIABLES; i++)
			missing &= ~((origin->variables[i] == hash) << i);
	}
	return missing == 0;
}

static void
source_cache_load(struct source_cache *cache, const char *chunk)
{
	if (strcmp(cache->chunk, chunk) == 0)
		return;
	source_cache_destroy(cache);
	snprintf(cache->chunk, sizeof(cache->chunk), "%s", chunk);
	if (source_file_read(chunk + 1, &cache->text, &cache->is_trusted))
		return;
	if (is_shortage(errno)) {
		cache->shortage = errno;
		cache->chunk[0] = '\0';
	}
	buffer_destroy(&cache->text);
}

bool
lua_name_from_source(struct source_cache *cache,
		     const struct function_origin *origin,
		     const char *caller_name, char name[FUNCTION_NAME_MAX])
{
	cache->shortage = 0;
	if (origin->chunk[0] != '@' || origin->first_line == 0 ||
	    origin->first_line == LINE_OF_BUILTIN)
		return false;
	source_cache_load(cache, origin->chunk);
	struct span line =
		find_line(buffer_text(&cache->text), origin->first_line);
	struct span last = find_line(line.start, origin->line_count + 1);
	if (!line_has_end(last))
		return false;
	/* A relative path may have been that of a directory we never saw. */
	if (origin->chunk[1] != '/' &&
	    !has_variables((struct span){line.start, last.end}, origin))
		return false;
	struct span empty = {line.start, line.start},
		    before[3] = {empty, empty, empty}, found = empty;
	int count = 0;
	bool is_confirmed = false;
	for (struct span token = next_token(&line), next;
	     token.start < token.end && !is_confirmed; token = next) {
		next = next_token(&line);
		if (span_is(token, "function")) {
			found = defined_name(before, next);
			is_confirmed = agrees(found, caller_name);
			count++;
		}
		memmove(&before[1], &before[0], 2 * sizeof(before[0]));
		before[0] = token;
	}
	if (!is_confirmed && (count != 1 || !cache->is_trusted))
		return false;
	snprintf(name, FUNCTION_NAME_MAX, "%.*s",
		 (int)(found.end - found.start), found.start);
	return true;
}
