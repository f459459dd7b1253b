/* The lines of a backtrace. Signal-safe. */
#include "sources/backtrace/line.h"

#include "analysis/profile/profile.h"
#include "base/text.h"

struct pen {
	char *at;
	const char *end;
};

static void
pen_text(struct pen *pen, const char *text)
{
	for (; *text != '\0' && pen->at < pen->end; text++)
		*pen->at++ = (char)((unsigned char)*text < ' ' ? ' ' : *text);
	*pen->at = '\0';
}

static void
pen_number(struct pen *pen, const char *prefix, uint64_t number, unsigned base)
{
	char digits[24], *first = digits + sizeof(digits) - 1;
	*first = '\0';
	do {
		*--first = "0123456789abcdef"[number % base];
		number /= base;
	} while (number > 0);
	pen_text(pen, prefix);
	pen_text(pen, first);
}

void
backtrace_line_init(struct backtrace_line *line,
		    const struct backtrace *backtrace,
		    const struct backtrace_frame *frame, const char *name)
{
	*line = (struct backtrace_line){
		.kind = frame->kind, .name = FRAME_NAME_TRUNCATED, .file = ""};
	if (frame->kind == FRAME_NATIVE) {
		/* The address itself, which is what addr2line takes. */
		struct pen pen = {line->label.file,
				  line->label.file + LUA_FILE_MAX - 1};
		pen_text(&pen, text_basename(frame->object.path));
		pen_number(&pen, "+0x", frame->address, 16);
		line->name = line->label.file;
		line->address = frame->bias + frame->address;
	} else if (frame->kind == FRAME_LUA) {
		lua_label_init(&line->label, &frame->origin, name);
		line->name = line->label.name;
		line->file = line->label.file;
		line->line = frame->number != 0 ? frame->number
						: line->label.first_line;
	} else if (frame->kind == FRAME_BUILTIN) {
		line->name = lua_builtin_label(frame->number);
	} else if (frame->kind == FRAME_STATE) {
		line->name = vm_state_frame(backtrace->state);
	} else if (frame->kind == FRAME_OWN) {
		line->kind = FRAME_STATE;
		line->name = FRAME_NAME_OWN;
	}
}

size_t
backtrace_line_format(const struct backtrace_line *line, unsigned number,
		      char text[BACKTRACE_LINE_MAX])
{
	struct pen pen = {text, text + BACKTRACE_LINE_MAX - 2};
	bool is_native = line->kind == FRAME_NATIVE;
	pen_number(&pen, "#", number, 10);
	if (is_native)
		pen_number(&pen, " 0x", line->address, 16);
	else if (line->kind != FRAME_TRUNCATED)
		pen_text(&pen, " [lua]");
	pen_text(&pen, line->kind != FRAME_TRUNCATED ? " in " : " ");
	pen_text(&pen, line->name);
	if (*line->file != '\0') {
		pen_text(&pen, " ");
		pen_text(&pen,
			 is_native ? text_basename(line->file) : line->file);
		pen_number(&pen, ":", line->line, 10);
	}
	*pen.at++ = '\n';
	return pen.at - text;
}
