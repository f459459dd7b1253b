/* Draws a flame graph in SVG, with no script, for a ticket. Any thread. */
#include "format/format.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/util.h"
#include "format/name_tree.h"

/*
 * In pixels. Places are worked out in tenths, and never printed as floats,
 * which would follow the host's locale.
 */
enum {
	WIDTH = 1200,
	MARGIN = 10,
	HEADER = 54,
	ROW = 17,
	LETTER = 7,
	TENTHS = 10,
	NARROWEST = 3
};

enum colour {
	COLOUR_COMPILED = FUNCTION_MARKER + 1,
	COLOUR_GC,
	COLOUR_COMPILER,
	COLOUR_COUNT
};

static const struct {
	const char *fill, *meaning;
} colours[COLOUR_COUNT] = {
	[FUNCTION_LUA] = {"#fbcd8b", "Lua"},
	[FUNCTION_BUILTIN] = {"#a3dbbd", "Built-in"},
	[FUNCTION_NATIVE] = {"#b7cff0", "C"},
	[FUNCTION_MARKER] = {"#dcdfe6", "Other"},
	[COLOUR_COMPILED] = {"#f4955a", "Compiled"},
	[COLOUR_GC] = {"#e29cc6", "GC"},
	[COLOUR_COMPILER] = {"#ab9df0", "JIT compiler"},
};

/** By the id of a path; the root is 0. */
struct box {
	uint64_t total;
	/** Where it begins, and where its next callee will. */
	uint64_t start, next_start;
	uint32_t depth;
};

struct drawing {
	struct name_tree tree;
	struct box *boxes;
	uint32_t depth;
	/** What the counts are of. */
	const char *unit;
	struct buffer *out;
};

static const char *
path_name(const struct name_tree *tree, uint32_t id)
{
	return profile_string(&tree->names, path_at(tree, id)->key.name);
}

/** Callers come before their callees, and those in order of their names. */
static int
compare_paths(const void *left, const void *right, void *tree)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	uint32_t a_caller = path_at(tree, a)->key.caller,
		 b_caller = path_at(tree, b)->key.caller;
	if (a_caller != b_caller)
		return a_caller < b_caller ? -1 : 1;
	return strcmp(path_name(tree, a), path_name(tree, b));
}

/** The part of `whole` that a count is of the profile. */
static unsigned
scaled(const struct drawing *drawing, uint64_t count, unsigned whole)
{
	return (unsigned)__builtin_lround(
		(double)count / (double)MAX(drawing->boxes[0].total, 1) *
		whole);
}

static unsigned
box_width(const struct drawing *drawing, uint32_t id)
{
	return scaled(drawing, drawing->boxes[id].total,
		      (WIDTH - 2 * MARGIN) * TENTHS);
}

static void
lay_out(struct drawing *drawing, uint32_t *order)
{
	uint32_t count = drawing->tree.paths.count;
	for (uint32_t id = count; id > 0; id--) {
		const struct path *path = path_at(&drawing->tree, id);
		drawing->boxes[id].total += path->count;
		drawing->boxes[path->key.caller].total +=
			drawing->boxes[id].total;
		order[id - 1] = id;
	}
	qsort_r(order, count, sizeof(*order), compare_paths, &drawing->tree);
	for (uint32_t i = 0; i < count; i++) {
		struct box *box = &drawing->boxes[order[i]];
		struct box *caller =
			&drawing->boxes[path_at(&drawing->tree, order[i])
						->key.caller];
		box->start = box->next_start = caller->next_start;
		box->depth = caller->depth + 1;
		caller->next_start += box->total;
		if (box_width(drawing, order[i]) >= NARROWEST)
			drawing->depth = MAX(drawing->depth, box->depth);
	}
}

/** Appends at most `letters` characters, and marks a cut. */
static void
put_text(struct buffer *out, const char *text, size_t letters)
{
	for (; *text != '\0'; text++) {
		if ((*text & 0xc0) != 0x80 && letters-- == 0) {
			buffer_puts(out, "\xe2\x80\xa6");
			return;
		}
		if (strchr("<>&\"'", *text) != NULL)
			buffer_printf(out, "&#%d;", *text);
		else
			buffer_putc(out, *text);
	}
}

static const char *
path_fill(const struct name_tree *tree, uint32_t id)
{
	const char *name = path_name(tree, id);
	int colour = (int)path_at(tree, id)->kind;
	for (int state = VM_GC; state < VM_STATE_COUNT; state++) {
		if (strcmp(name, vm_state_frame(state)) != 0)
			continue;
		colour = state == VM_GC ? COLOUR_GC : COLOUR_COMPILER;
		colour = state == VM_TRACE ? COLOUR_COMPILED : colour;
	}
	return colours[colour].fill;
}

static void
draw_box(const struct drawing *drawing, uint32_t id)
{
	const struct box *box = &drawing->boxes[id];
	struct buffer *out = drawing->out;
	unsigned width = box_width(drawing, id),
		 share = scaled(drawing, box->total, 100 * TENTHS);
	if (width < NARROWEST)
		return;
	unsigned x = MARGIN * TENTHS +
		     scaled(drawing, box->start, (WIDTH - 2 * MARGIN) * TENTHS);
	unsigned y = HEADER + (drawing->depth - box->depth) * ROW;
	const char *name = path_name(&drawing->tree, id);
	buffer_puts(out, "<g><title>");
	put_text(out, name, SIZE_MAX);
	buffer_printf(out,
		      ": %" PRIu64 " %s, %u.%u%%</title><rect x=\"%u.%u\" "
		      "y=\"%u\" width=\"%u.%u\" "
		      "height=\"%d\" fill=\"%s\" stroke=\"#fff\" "
		      "stroke-width=\".5\"/>",
		      box->total, drawing->unit, share / TENTHS, share % TENTHS,
		      x / TENTHS, x % TENTHS, y, width / TENTHS, width % TENTHS,
		      ROW, path_fill(&drawing->tree, id));
	unsigned letters = width / TENTHS / LETTER;
	if (letters > 4) {
		buffer_printf(out, "<text x=\"%u\" y=\"%u\">", x / TENTHS + 4,
			      y + ROW - 5);
		put_text(out, name, letters - 2);
		buffer_puts(out, "</text>");
	}
	buffer_puts(out, "</g>\n");
}

static void
draw_header(const struct drawing *drawing, const struct report *report)
{
	struct buffer *out = drawing->out;
	unsigned height = HEADER + drawing->depth * ROW + MARGIN;
	buffer_printf(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" "
		      "height=\"%u\" viewBox=\"0 0 %d %u\" "
		      "font-family=\"monospace\" font-size=\"11.5\" "
		      "fill=\"#1c2026\">\n"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		      "<text x=\"%d\" y=\"22\" font-size=\"14\" "
		      "font-weight=\"bold\">ljprof: %" PRIu64 " %s",
		      WIDTH, height, WIDTH, height, MARGIN,
		      drawing->boxes[0].total, drawing->unit);
	if (report->measure == MEASURE_TIME)
		buffer_printf(out, " of %" PRId64 " \xc2\xb5s",
			      report->interval_ns / 1000);
	else
		buffer_printf(out, " %s", measure_names[report->measure]);
	buffer_printf(out, ", over %" PRId64 " ms</text>\n",
		      report->duration_ns / NS_PER_MS);
	size_t x = MARGIN;
	for (int i = 0; i < COLOUR_COUNT; i++) {
		buffer_printf(
			out,
			"<rect x=\"%zu\" y=\"33\" width=\"10\" height=\"10\" "
			"fill=\"%s\"/><text x=\"%zu\" y=\"42\">%s</text>\n",
			x, colours[i].fill, x + 14, colours[i].meaning);
		x += (strlen(colours[i].meaning) + 4) * LETTER;
	}
}

void
svg_write(const struct profile *profile, struct buffer *out)
{
	struct drawing drawing = {
		.out = out,
		.unit = profile->report.measure == MEASURE_TIME ? "samples"
								: "bytes"};
	bool is_folded = name_tree_create(&drawing.tree, profile);
	uint32_t count = drawing.tree.paths.count;
	uint32_t *order = memory_new(count + 1, sizeof(*order));
	drawing.boxes = memory_new(count + 1, sizeof(*drawing.boxes));
	if (is_folded && order != NULL && drawing.boxes != NULL) {
		lay_out(&drawing, order);
		draw_header(&drawing, &profile->report);
		for (uint32_t i = 0; i < count; i++)
			draw_box(&drawing, order[i]);
		buffer_puts(out, "</svg>\n");
	} else {
		out->failed = true;
	}
	memory_free(order);
	memory_free(drawing.boxes);
	name_tree_destroy(&drawing.tree);
}
