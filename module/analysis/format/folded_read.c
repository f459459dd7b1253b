/* Reads folded text as people and their editors save it. Any thread. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "analysis/format/format.h"
#include "analysis/format/read.h"
#include "analysis/profile/infer.h"
#include "base/text.h"
#include "base/util.h"

enum {
	SHOWN_MAX = 40,
	TITLE_LINES_MAX = 5,
	/** Fractions are scaled up no further once the total is this. */
	FINE_TOTAL = 1000000,
};

struct text {
	const char *start, *end;
};

/** What has to be known of all the lines before one can be read. */
struct survey {
	/** The lines after any title, and the number of the one before them. */
	struct text body;
	size_t title_end;
	size_t stack_count, two_count_lines, first_two_count_line;
	double total;
	/** The most that any count has, without trailing zeros. */
	int decimals;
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

static bool
begins(struct text text, const char *start, size_t size)
{
	return (size_t)(text.end - text.start) >= size &&
	       memcmp(text.start, start, size) == 0;
}

static struct text
trimmed(struct text text)
{
	/* Files that were joined have a byte order mark at each seam. */
	static const char mark[] = "\xef\xbb\xbf";
	if (begins(text, mark, strlen(mark)))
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

static bool
has_byte(struct text text, char byte)
{
	return memchr(text.start, byte, text.end - text.start) != NULL;
}

static int
shown_size(struct text text)
{
	return (int)MIN(text.end - text.start, SHOWN_MAX);
}

/** Ruby names some frames like `#<Class:Foo>`. */
static bool
is_comment(struct text line)
{
	return begins(line, "#", 1) && !begins(line, "#<", 2);
}

/** Takes the last word off the line. False unless it is a count. */
static bool
read_count(struct text *line, struct decimal *count)
{
	struct text word = {line->end, line->end};
	while (word.start > line->start && !is_blank(word.start[-1]))
		word.start--;
	line->end = word.start;
	return decimal_parse(word.start, word.end, count);
}

/** Takes the count before the last one off a line, if it has one. */
static bool
drop_earlier_count(struct text *frames)
{
	struct text rest = trimmed(*frames);
	struct decimal count;
	if (!read_count(&rest, &count) || rest.start == rest.end)
		return false;
	*frames = rest;
	return true;
}

/**
 * A line without `;` that ends with a number may be a title or a stack of one
 * frame. It is taken for a title if it is prose, and starts no stack below.
 */
static bool
is_title(struct text line, struct text below)
{
	struct decimal count;
	if (!read_count(&line, &count))
		return true;
	drop_earlier_count(&line);
	line = trimmed(line);
	int blanks = 0;
	for (const char *at = line.start; at < line.end; at++)
		blanks += is_blank(*at);
	if (line.start == line.end || strchr(")]>", line.end[-1]) != NULL ||
	    (blanks < 2 && line.end[-1] != ':'))
		return false;
	while (below.start < below.end) {
		if (begins(next_line(&below), line.start,
			   line.end - line.start))
			return false;
	}
	return true;
}

/** Only a file with some `;` is surely folded text, and so may have a title. */
static void
skip_title(struct survey *survey, struct report *report)
{
	struct text rest = survey->body, title = {0};
	size_t titles = 0;
	for (size_t number = 1;
	     titles < TITLE_LINES_MAX && rest.start < rest.end; number++) {
		struct text line = next_line(&rest);
		if (line.start == line.end || is_comment(line))
			continue;
		if (has_byte(line, ';') || !has_byte(rest, ';') ||
		    !is_title(line, rest))
			break;
		title = titles++ == 0 ? line : title;
		survey->body = rest;
		survey->title_end = number;
	}
	if (titles > 0)
		report_warn(report,
			    "the text up to line %zu, '%.*s', is left out as a "
			    "title",
			    survey->title_end, shown_size(title), title.start);
}

/** Knows the comment that folded_write() gives to another tool's values. */
static void
read_comment(struct text line, size_t number, struct profile *profile)
{
	struct report *report = &profile->report;
	char type[sizeof(report->type) + sizeof(report->unit) + sizeof(" ()")];
	struct decimal count;
	size_t skipped = strlen(FOLDED_TYPE_COMMENT);
	if (begins(line, FOLDED_TYPE_COMMENT, skipped) && line.end[-1] == ')') {
		uint32_t text =
			profile_add_string(profile, line.start + skipped,
					   line.end - 1 - line.start - skipped);
		char *unit = NULL;
		if ((size_t)snprintf(type, sizeof(type), "%s",
				     profile_string(profile, text)) <
		    sizeof(type))
			unit = strstr(type, " (");
		if (unit != NULL) {
			*unit = '\0';
			infer_foreign_type(report, type, unit + strlen(" ("));
		}
	} else if (has_byte(line, ';') && read_count(&line, &count) &&
		   report->warning_count < 2) {
		report_warn(report,
			    "line %zu looks like a stack, but is left out: # "
			    "starts a comment",
			    number);
	}
}

/** A spreadsheet's last row. */
static bool
is_total(struct text frames, struct text rest, struct decimal count,
	 double total)
{
	if (!begins(frames, "Total", strlen("Total")) ||
	    has_byte(frames, ';') || count.value != total)
		return false;
	while (rest.start < rest.end) {
		struct text line = next_line(&rest);
		if (line.start < line.end)
			return false;
	}
	return true;
}

static int
survey_lines(struct survey *survey, struct profile *profile,
	     struct error *error)
{
	struct text rest = survey->body;
	for (size_t number = survey->title_end + 1; rest.start < rest.end;
	     number++) {
		struct text line = next_line(&rest), frames = line;
		struct decimal count;
		if (line.start == line.end)
			continue;
		if (is_comment(line)) {
			read_comment(line, number, profile);
			continue;
		}
		if (!read_count(&frames, &count))
			return error_set(
				error, EINVAL,
				"not a pprof or sysprof file, nor folded text: "
				"line %zu ends with '%.*s', "
				"not with a space and a count such as 1200 or "
				"0.5",
				number,
				shown_size((struct text){frames.end, line.end}),
				frames.end);
		if (is_total(frames, rest, count, survey->total)) {
			report_warn(
				&profile->report,
				"line %zu is left out as the sum of the others",
				number);
			survey->body.end = line.start;
			break;
		}
		survey->total += count.value;
		if (count.value > (double)BYTES_MAX ||
		    survey->total > (double)TOTAL_MAX)
			return error_set(error, EINVAL,
					 "the count in line %zu is too large",
					 number);
		survey->stack_count++;
		survey->decimals = MAX(survey->decimals, count.decimals);
		if (drop_earlier_count(&frames) &&
		    survey->two_count_lines++ == 0)
			survey->first_two_count_line = number;
	}
	return 0;
}

/** Counts are whole, so fractions are scaled up, and the interval down. */
static double
choose_scale(const struct survey *survey, struct report *report)
{
	int64_t scale = 1;
	for (int i = 0; i < survey->decimals && !report_is_foreign(report) &&
			scale < ASSUMED_INTERVAL_NS &&
			survey->total * (double)scale < FINE_TOTAL;
	     i++)
		scale *= 10;
	report->interval_ns /= scale;
	if (scale > 1)
		report_warn(report,
			    "the counts have fractions, so each 1 in the file "
			    "is %" PRId64 " samples here",
			    scale);
	else if (survey->decimals > 0)
		report_warn(report,
			    "the counts have fractions, which are rounded");
	return (double)scale;
}

/** A name may end with a number, but hardly the last name of every stack. */
static bool
is_differential(const struct survey *survey, struct report *report)
{
	if (survey->two_count_lines == 0)
		return false;
	if (survey->two_count_lines < survey->stack_count) {
		report_warn(report,
			    "line %zu ends with two numbers, and the first is "
			    "read as part of a name",
			    survey->first_two_count_line);
		return false;
	}
	report_warn(report,
		    "each line has two counts, as in differential folded text; "
		    "only the second, the count after, is read");
	return true;
}

static void
read_lines(const struct survey *survey, struct profile *profile)
{
	struct table known = TABLE_OF(uint32_t, struct known_name);
	bool has_two_counts = is_differential(survey, &profile->report);
	double scale = choose_scale(survey, &profile->report), carried = 0;
	struct text rest = survey->body;
	while (rest.start < rest.end && !profile->failed) {
		struct text frames = next_line(&rest);
		struct decimal count;
		if (is_comment(frames) || !read_count(&frames, &count))
			continue;
		if (has_two_counts)
			drop_earlier_count(&frames);
		uint32_t stack = read_stack(profile, &known, frames);
		/* Tarantool's parser prints frameless samples like this. */
		if (stack == 0)
			stack = profile_add_marker(profile, 0,
						   FRAME_NAME_TRUNCATED);
		carried += count.value * scale;
		int64_t whole = MAX(__builtin_llround(carried), 0);
		carried -= (double)whole;
		infer_sample(profile,
			     (struct profile_sample){.stack = stack,
						     .count = whole,
						     .state = VM_STATE_COUNT});
	}
	table_clear(&known);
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
	struct survey survey = {.body = {bytes, (const char *)bytes + size}};
	skip_title(&survey, &profile->report);
	int status = survey_lines(&survey, profile, error);
	if (!report_is_foreign(&profile->report))
		report_warn(&profile->report, "folded text has counts only, so "
					      "times assume 10 ms for each");
	if (status == 0)
		read_lines(&survey, profile);
	buffer_destroy(&decoded);
	return profile->failed ? error_out_of_memory(error) : status;
}
