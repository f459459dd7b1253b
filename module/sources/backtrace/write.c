/* Writes a backtrace, as text or as JSON. Any thread. */
#include "sources/backtrace/write.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "session/symbols/lua_names.h"
#include "session/symbols/symbol_cache.h"
#include "sources/backtrace/line.h"

struct writer {
	bool as_json;
	struct buffer *out;
	unsigned line_count;
	struct symbolizer *symbolizer;
	struct source_cache sources;
};

static void
write_member(struct buffer *out, const char *key, const char *text)
{
	struct buffer clean = {0};
	text_append_clean(&clean, text, strlen(text));
	buffer_printf(out, ",\"%s\":", key);
	text_append_json(out, buffer_text(&clean));
	out->failed |= clean.failed;
	buffer_destroy(&clean);
}

static void
write_line(struct writer *writer, const struct backtrace_line *line)
{
	static const char *const kinds[] = {"lua", "builtin", "native", "state",
					    "truncated"};
	struct buffer *out = writer->out;
	unsigned number = writer->line_count++;
	if (!writer->as_json) {
		char text[BACKTRACE_LINE_MAX];
		text_append_clean(out, text,
				  backtrace_line_format(line, number, text) -
					  1);
		buffer_putc(out, '\n');
		return;
	}
	buffer_printf(out, "%s{\"kind\":\"%s\"", number > 0 ? "," : "",
		      kinds[line->kind]);
	write_member(out, "name", line->name);
	if (*line->file != '\0') {
		write_member(out, "file", line->file);
		buffer_printf(out, ",\"line\":%u", line->line);
	}
	if (line->kind == FRAME_NATIVE)
		buffer_printf(out, ",\"address\":\"0x%" PRIxPTR "\"",
			      line->address);
	buffer_putc(out, '}');
}

static void
write_native(struct writer *writer, const struct backtrace_frame *frame,
	     struct backtrace_line *line)
{
	struct symbol *symbol =
		symbol_cache_resolve(writer->symbolizer, &frame->object,
				     frame->address, frame->function_start);
	writer->out->failed |= symbol == NULL || symbol->shortage == ENOMEM;
	for (uint32_t i = symbol != NULL ? symbol->frame_count : 0; i-- > 0;) {
		line->name = symbol->frames[i].name;
		line->file = symbol->frames[i].file;
		line->line = symbol->frames[i].line;
		write_line(writer, line);
	}
	memory_free(symbol);
}

static void
write_frame(struct writer *writer, const struct backtrace *backtrace,
	    const struct backtrace_frame *frame)
{
	char name[FUNCTION_NAME_MAX];
	bool is_in_source =
		frame->kind == FRAME_LUA &&
		lua_name_from_source(&writer->sources, &frame->origin,
				     frame->caller_name, name);
	struct backtrace_line line;
	backtrace_line_init(&line, backtrace, frame,
			    is_in_source ? name : frame->caller_name);
	if (frame->kind == FRAME_NATIVE)
		write_native(writer, frame, &line);
	else
		write_line(writer, &line);
}

void
backtrace_write(const struct backtrace *backtrace, bool as_json,
		struct buffer *out)
{
	struct writer writer = {
		.as_json = as_json, .out = out, .symbolizer = symbolizer_new()};
	out->failed |= writer.symbolizer == NULL;
	if (as_json)
		buffer_printf(out, "{\"vmstate\":\"%s\",\"frames\":[",
			      vm_state_name(backtrace->state));
	for (uint32_t i = 0; i < backtrace->count && !out->failed; i++)
		write_frame(&writer, backtrace, &backtrace->frames[i]);
	if (as_json)
		buffer_puts(out, "]}\n");
	symbolizer_delete(writer.symbolizer);
	source_cache_destroy(&writer.sources);
}
