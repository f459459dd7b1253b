/* Reads folded text as people and their editors save it. Any thread. */
#include <errno.h>
#include <string.h>

#include "base/util.h"
#include "format/read.h"
#include "os/worker.h"
#include "profile/infer.h"

enum { SHOWN_MAX = 40 };

struct text {
	const char *start, *end;
};

struct known_name {
	uint32_t name, function;
};

bool
folded_is_utf16(const unsigned char *bytes, size_t size)
{
	if (size >= 2 && bytes[0] + bytes[1] == 0xff + 0xfe)
		return true;
	return size >= 4 &&
	       ((bytes[0] == 0 && bytes[2] == 0 && bytes[1] != 0) ||
		(bytes[1] == 0 && bytes[3] == 0 && bytes[0] >= '\t' &&
		 bytes[2] >= '\t'));
}

static void
put_utf8(struct buffer *out, uint32_t code)
{
	int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	buffer_putc(out, (int)(following == 0 ? code
					      : 0xff00U >> (following + 1) |
							code >> 6 * following));
	while (following-- > 0)
		buffer_putc(out, (int)(0x80 | (code >> 6 * following & 0x3f)));
}

/** Not iconv, which loads a library for this. */
static void
decode_utf16(const unsigned char *bytes, size_t size, struct buffer *out)
{
	int high = bytes[0] == 0xfe || bytes[0] == 0 ? 0 : 1;
	uint32_t lead = 0;
	for (size_t at = 0; at + 1 < size; at += 2) {
		uint32_t unit = bytes[at + high] << 8 | bytes[at + 1 - high];
		if (lead != 0 && unit >> 10 == 0xdc00 >> 10)
			put_utf8(out, 0x10000 + ((lead & 0x3ff) << 10 |
						 (unit & 0x3ff)));
		else if (unit >> 10 != 0xd800 >> 10)
			put_utf8(out, unit);
		lead = unit >> 10 == 0xd800 >> 10 ? unit : 0;
	}
}

static bool
is_blank(char byte)
{
	/* Some editors of DOS descent end a file with Ctrl-Z. */
	return byte == ' ' || byte == '\t' || byte == '\x1a';
}

static struct text
trimmed(struct text text)
{
	/* Files that were joined have a byte order mark at each seam. */
	static const char mark[] = "\xef\xbb\xbf";
	if ((size_t)(text.end - text.start) >= strlen(mark) &&
	    memcmp(text.start, mark, strlen(mark)) == 0)
		text.start += strlen(mark);
	while (text.start < text.end && is_blank(*text.start))
		text.start++;
	while (text.start < text.end && is_blank(text.end[-1]))
		text.end--;
	return text;
}

/** Takes the next line off `rest`, whichever way it ends. */
static struct text
next_line(struct text *rest)
{
	struct text line = {rest->start, rest->start};
	while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	const char *after = line.end;
	while (after < rest->end && *after == '\r')
		after++;
	rest->start = after < rest->end && *after == '\n'
			      ? after + 1
			      : MIN(line.end + 1, after);
	return trimmed(line);
}

static uint32_t
read_stack(struct profile *profile, struct table *known, struct text frames)
{
	uint32_t stack = 0;
	while (frames.start < frames.end && !profile->failed) {
		const char *end =
			memchr(frames.start, ';', frames.end - frames.start);
		struct text frame = trimmed((struct text){
			frames.start, end != NULL ? end : frames.end});
		frames.start = end != NULL ? end + 1 : frames.end;
		uint32_t name = profile_add_string(profile, frame.start,
						   frame.end - frame.start);
		if (name == 0)
			continue;
		uint32_t id = table_intern(known, &name);
		profile->failed |= id == 0;
		if (id == 0)
			break;
		struct known_name *row = table_row(known, id);
		if (row->function == 0)
			row->function = infer_function(profile, name, 0, 0);
		stack = profile_add_call(profile, stack, row->function, 0);
	}
	return stack;
}

/** Takes the last word off the line. False unless it is a count. */
static bool
read_count(struct text *line, uint64_t *count)
{
	const char *end = line->end;
	while (line->end > line->start && !is_blank(line->end[-1]))
		line->end--;
	*count = 0;
	for (const char *digit = line->end; digit < end; digit++) {
		if (*digit < '0' || *digit > '9' || *count > COUNT_MAX / 10)
			return false;
		*count = *count * 10 + (*digit - '0');
	}
	return true;
}

static int
read_lines(struct text rest, struct profile *profile, struct table *known,
	   struct error *error)
{
	for (size_t number = 1; rest.start < rest.end && !profile->failed;
	     number++) {
		struct text line = next_line(&rest), frames = line;
		uint64_t count;
		if (line.start == line.end)
			continue;
		if (!read_count(&frames, &count))
			return error_set(
				error, EINVAL,
				"not a pprof or sysprof file, nor folded text: "
				"line %zu ends with '%.*s', "
				"not with a space and a whole count",
				number,
				(int)MIN(line.end - frames.end, SHOWN_MAX),
				frames.end);
		worker_yield_at(profile->sample_count);
		uint32_t stack = read_stack(profile, known, frames);
		/*
		 * Tarantool's parser prints samples with no frames like this.
		 */
		if (stack == 0)
			stack = profile_add_marker(profile, 0,
						   FRAME_NAME_TRUNCATED);
		infer_sample(profile,
			     (struct profile_sample){.stack = stack,
						     .count = count,
						     .state = VM_STATE_COUNT});
	}
	return 0;
}

int
folded_read(const void *bytes, size_t size, struct profile *profile,
	    struct error *error)
{
	struct buffer decoded = {0};
	if (folded_is_utf16(bytes, size)) {
		decode_utf16(bytes, size, &decoded);
		profile->failed |= decoded.failed;
		bytes = buffer_text(&decoded);
		size = decoded.size;
	}
	profile->report.interval_ns = ASSUMED_INTERVAL_NS;
	report_warn(
		&profile->report,
		"folded text has counts only, so times assume 10 ms for each");
	struct table known = TABLE_OF(uint32_t, struct known_name);
	int status =
		read_lines((struct text){bytes, (const char *)bytes + size},
			   profile, &known, error);
	table_clear(&known);
	buffer_destroy(&decoded);
	return profile->failed ? error_out_of_memory(error) : status;
}
